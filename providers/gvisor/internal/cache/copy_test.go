//go:build linux

package cache

import (
	"bytes"
	"os"
	"strings"
	"testing"
)

func TestARootFileSystemIsSharedOnlyIfNoOneElseCanChangeIt(t *testing.T) {
	for mode, wantShared := range map[os.FileMode]bool{0o644: true, 0o666: false} {
		source, c := must(Open(t.TempDir())), must(Open(t.TempDir()))
		id := must(source.ImportFiles(bytes.NewReader(archive(supervisor))))
		must(0, os.Chmod(source.RootFSPath(id), mode))
		must(0, os.WriteFile(c.RootFSPath(id), []byte("a damaged copy, to be replaced"), 0o600))
		must(0, c.CopyRootFS(source, id))
		must(c.FindRootFS("sha256:" + id))
		if shared := os.SameFile(must(os.Stat(source.RootFSPath(id))), must(os.Stat(c.RootFSPath(id)))); shared != wantShared {
			t.Errorf("mode %o: shared is %t", mode, shared)
		}
	}
}

func TestARootFileSystemThatWasCutShortIsNotCopied(t *testing.T) {
	source, c := must(Open(t.TempDir())), must(Open(t.TempDir()))
	id := must(source.ImportFiles(bytes.NewReader(archive(supervisor))))
	must(0, os.Truncate(source.RootFSPath(id), 100))
	if err := c.CopyRootFS(source, id); err == nil || !strings.Contains(err.Error(), "does not match its digest") {
		t.Error("got", err)
	}
	if _, err := os.Stat(c.RootFSPath(id)); err == nil {
		t.Error("the cache has it")
	}
}
