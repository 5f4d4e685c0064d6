package callers

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/plimsoll-sandbox/plimsoll/internal/testkit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func TestTheWatcherFollowsTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "callers.yaml")
	edit := func(change func(*File) (string, error)) (token string) {
		Must(0, Edit(path, func(f *File) (err error) { token, err = change(f); return err }))
		return token
	}
	first := edit(func(f *File) (string, error) { return f.Create("app", sandbox.IsolationKernel) })
	watcher := Must(Watch(path, slog.New(slog.DiscardHandler)))
	works := func(token string) bool {
		caller, ok := watcher.Authenticate(token)
		return ok && caller.Name == "app" && caller.MinimumIsolation == sandbox.IsolationKernel
	}
	second := edit(func(f *File) (string, error) { return f.Rotate("app", time.Hour) })
	if !works(first) || !works(second) || works("guess") {
		t.Error("an overlap does not keep exactly both tokens")
	}
	third := edit(func(f *File) (string, error) { return f.Rotate("app", 0) })
	if works(first) || works(second) || !works(third) {
		t.Error("rotating did not end the old tokens")
	}

	good := Must(os.ReadFile(path))
	if strings.Contains(string(good), third) {
		t.Error("the file holds a token")
	}
	Must(0, os.WriteFile(path, []byte("callers: ["), 0o600))
	if err := Edit(path, func(*File) error { return nil }); err == nil || !works(third) {
		t.Error("a bad file was edited, or put in force:", err)
	}
	Must(0, os.WriteFile(path, good, 0o600))
	if edit(func(f *File) (string, error) { return "", f.Revoke("app") }); works(third) {
		t.Error("a revoked token works")
	}
}

func TestParallelEditsLoseNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "callers.yaml")
	var group sync.WaitGroup
	for i := range 10 {
		group.Go(func() {
			Must(0, Edit(path, func(f *File) error { _, err := f.Create(fmt.Sprint(i), 0); return err }))
		})
	}
	group.Wait()
	if got := len(Must(Read(path)).Callers); got != 10 {
		t.Error("callers left:", got)
	}
}

var sample = "version: 1\ncallers:\n  app:\n    minimum_isolation: vm\n    tokens:\n      - sha256: " + strings.Repeat("Ab", 32) + "\n"

func TestParse(t *testing.T) {
	for content, words := range map[string]string{
		"\uFEFF" + strings.ReplaceAll(sample, "\n", "\r\n"):      "",
		strings.Replace(sample, "minimum_", "min_", 1):           `line 4: unknown key "min_isolation"`,
		strings.Replace(sample, "vm", "wm", 1):                   `unknown isolation tier "wm"`,
		strings.Replace(sample, "vm", "9", 1):                    `unknown isolation tier "9"`,
		strings.Replace(sample, "Ab", "", 1):                     "64 hex digits",
		strings.Replace(sample, "version: 1", "version: 2", 1):   "format 2",
		sample + strings.Replace(sample[20:], "app", "other", 1): "the same token",
		sample + sample[20:]:                                     "already defined",
		"callers:\n  app:\n":                                     "no tokens",
		"callers:\n  app: plm_secret\n":                          "line 2: a str does not belong here",
	} {
		if _, err := parse([]byte(content)); (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
			t.Errorf("%q gave %v, want %q", content, err, words)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, content string) {
		file, err := parse([]byte(content))
		if err != nil {
			return
		}
		for name, entry := range file.Callers {
			if checkName(name) != nil || len(entry.Tokens[0].SHA256) != 64 || entry.MinimumIsolation > sandbox.IsolationVM {
				t.Errorf("accepted %q: %+v", name, entry)
			}
		}
	})
}
