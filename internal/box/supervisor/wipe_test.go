//go:build linux

package supervisor

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestWipingEmptiesAFolderAndFollowsNoLink(t *testing.T) {
	dir := t.TempDir()
	outside := t.TempDir()
	put(t, outside+"/file", "outside")
	put(t, dir+"/.hidden", "x")
	put(t, dir+"/locked/inner/file", "x")
	must(t,
		os.Symlink(outside, dir+"/link"),
		os.Symlink(outside, dir+"/locked/link"),
		unix.Mkfifo(dir+"/fifo", 0o644),
		os.Chmod(dir+"/locked/inner", 0),
		os.Chmod(dir+"/locked", 0),
	)
	// No system call accepts a path as long as this tree's.
	const depth = 30
	root, err := os.OpenRoot(dir)
	must(t, err)
	defer root.Close()
	must(t, root.MkdirAll(strings.Repeat(strings.Repeat("d", 200)+"/", depth), 0o755))

	b := &box{guest: testUser(t)}
	more := true
	for passes := 0; more; passes++ {
		if passes > 2*depth {
			t.Fatal("the wipe does not end")
		}
		more, err = b.wipeLevel(dir)
		must(t, err)
	}
	if left := namesIn(t, dir); len(left) > 0 {
		t.Errorf("it left %q", left)
	}
	wantContent(t, outside+"/file", "outside")
}
