package daemon

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/callers"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func TestTheWatcherFollowsTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "callers.yaml")
	edit := func(change func(*callers.File) (string, error)) (token string) {
		Must(0, callers.Edit(path, func(f *callers.File) (err error) { token, err = change(f); return err }))
		return token
	}
	first := edit(func(f *callers.File) (string, error) { return f.Create("app", sandbox.IsolationKernel) })
	watcher := Must(watch(path, slog.New(slog.DiscardHandler)))
	works := func(token string) bool {
		caller, err := watcher.Authenticate(t.Context(), token)
		return err == nil && caller.Name == "app" && caller.MinimumIsolation == sandbox.IsolationKernel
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
	if edit(func(f *callers.File) (string, error) { return "", f.Revoke("app") }); works(third) {
		t.Error("a revoked token works")
	}
}
