//go:build linux

package supervisor

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// wipe removes all that a controller has left in the box's mounts. None of its processes is alive.
func (t *trial) wipe() {
	var err error
	t.guest.do(func() { err = resetWorkDir() })
	for _, dir := range []string{workDir, "/tmp", "/dev/shm", "/dev"} {
		for more := true; more && err == nil && !t.overdue(); {
			more, err = t.wipeLevel(dir)
		}
	}
	t.guest.do(func() { err = cmp.Or(err, resetWorkDir()) })
	if err != nil {
		t.fail("ControllerError", "the files of the last controller could not be removed: "+err.Error())
	}
}

// resetWorkDir clears what its owner can write on the folder itself.
func resetWorkDir() error {
	err := os.Chmod(workDir, 0o755) //nolint:gosec // It was made so.
	names := make([]byte, 64<<10)
	if n, _ := unix.Listxattr(workDir, names); n > 0 {
		for name := range strings.SplitSeq(string(names[:n-1]), "\x00") {
			_ = unix.Removexattr(workDir, name) // Some are the host's, and guest code cannot set those.
		}
	}
	return cmp.Or(err, unix.Utimes(workDir, nil))
}

// wipeLevel removes the entries of dir, and moves up what they held, so no tree is too deep for it.
func (b *box) wipeLevel(dir string) (more bool, err error) {
	var entries []os.DirEntry
	var foreign []string
	b.guest.do(func() {
		if unix.Faccessat(unix.AT_FDCWD, dir, unix.W_OK, unix.AT_EACCESS) == nil {
			entries, err = os.ReadDir(dir)
		}
		for _, entry := range entries {
			name := path.Join(dir, entry.Name())
			// Guest code can take one of the supervisor's names in a box that has no use for it.
			reserved := dir == "/dev" || slices.Contains([]string{judgeDir, path.Dir(attachSocket)}, name)
			switch {
			case name == brokerSocket, reserved && !b.guest.owns(name):
			case entry.IsDir():
				more, err = true, cmp.Or(err, dissolve(name))
			case errors.Is(os.Remove(name), fs.ErrPermission):
				foreign = append(foreign, name)
			}
		}
	})
	// These are hard links to another user's file, in a sticky folder of root's.
	for _, name := range foreign {
		err = cmp.Or(err, os.Remove(name))
	}
	return more, err
}

// dissolve removes a folder and its files, and moves its folders beside it.
func dissolve(dir string) error {
	_ = unix.Chmod(dir, 0o700) // Reading it tells whether that worked.
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if name := dir + "/" + entry.Name(); entry.IsDir() {
			err = cmp.Or(err, unix.Chmod(name, 0o700), unix.Rename(name, path.Dir(dir)+"/"+rand.Text()))
		} else {
			err = cmp.Or(err, unix.Unlink(name))
		}
	}
	return cmp.Or(err, unix.Rmdir(dir))
}

func (u *user) owns(name string) bool {
	var stat unix.Stat_t
	return unix.Lstat(name, &stat) == nil && int(stat.Uid) == u.uid
}
