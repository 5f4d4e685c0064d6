package check

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func TestPaths(t *testing.T) {
	for paths, ok := range map[string]bool{
		"a.csv|./b/c d.txt|ventes été.csv|..a": true,
		"":                                     false, "/etc/passwd": false, "a/../../b": false, "a/": false, "a\x00": false, "\xff": false,
		"a|./a": false, "a|a/b": false, strings.Repeat("x", 256): false,
	} {
		req := sandbox.Request{FilesOnly: true}
		for path := range strings.SplitSeq(paths, "|") {
			req.Files = append(req.Files, sandbox.File{Path: path})
		}
		if err := Normalize(&req); (err == nil) != ok {
			t.Errorf("%q gave %v", paths, err)
		}
	}
}

func FuzzCleanPath(f *testing.F) {
	f.Add("a/./b/../c")
	f.Fuzz(func(t *testing.T, name string) {
		if clean, err := CleanPath(name); err == nil && (!fs.ValidPath(clean) || clean == ".") {
			t.Errorf("%q became %q", name, clean)
		}
	})
}
