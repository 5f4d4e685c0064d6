package reload

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/callers"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func TestCallersFollowTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "callers.yaml")
	edit := func(change func(*callers.File) (string, error)) (token string) {
		Must(0, callers.Edit(path, func(f *callers.File) (err error) { token, err = change(f); return err }))
		return token
	}
	first := edit(func(f *callers.File) (string, error) { return f.Create("app", sandbox.IsolationKernel) })
	file := Must(WatchCallers(slog.New(slog.DiscardHandler), path))
	works := func(token string) bool {
		caller, ok := file.Lookup(sha256.Sum256([]byte(token)))
		return ok && caller.Name == "app" && caller.MinimumIsolation == sandbox.IsolationKernel
	}
	second := edit(func(f *callers.File) (string, error) { return f.Rotate("app", time.Hour) })
	if !works(first) || !works(second) || works("guess") {
		t.Error("an overlap does not keep exactly both tokens")
	}
	third := edit(func(f *callers.File) (string, error) { return f.Rotate("app", 0) })
	if works(first) || works(second) || !works(third) {
		t.Error("rotating did not end the old tokens")
	}

	good := Must(os.ReadFile(path))
	if strings.Contains(string(good), third) {
		t.Error("the file holds a token")
	}
	Must(0, os.WriteFile(path, []byte("callers: ["), 0o600))
	if err := callers.Edit(path, func(*callers.File) error { return nil }); err == nil || !works(third) {
		t.Error("a bad file was edited, or put in force:", err)
	}
	Must(0, os.WriteFile(path, good, 0o600))
	edit(func(f *callers.File) (string, error) { return "", f.Revoke("app") })
	if works(third) {
		t.Error("a revoked token works")
	}
}

func TestAnEditThatKeepsTheMetadataAppliesWithinASecond(t *testing.T) {
	path := filepath.Join(t.TempDir(), "callers.yaml")
	write := func(token string) {
		content := fmt.Sprintf("callers: {app: {tokens: [{sha256: '%x'}]}}", sha256.Sum256([]byte(token)))
		Must(0, os.WriteFile(path, []byte(content), 0o600))
		Must(0, os.Chtimes(path, time.Time{}, time.Unix(1e9, 0)))
	}
	synctest.Test(t, func(t *testing.T) {
		write("old")
		var log strings.Builder
		file := Must(WatchCallers(slog.New(slog.NewTextHandler(&log, nil)), path))
		works := func(token string) bool {
			_, ok := file.Lookup(sha256.Sum256([]byte(token)))
			return ok
		}
		time.Sleep(time.Second)
		if !works("old") || log.Len() > 0 {
			t.Errorf("a file that did not change was not left in force: %s", &log)
		}
		write("new")
		time.Sleep(time.Second)
		if works("old") || !works("new") {
			t.Error("the edit is not in force")
		}
	})
}
