package callers

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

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
