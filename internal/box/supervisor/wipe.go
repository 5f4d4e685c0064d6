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

// wipe removes all that a controller has left in the box's mounts, so that the next cannot learn from
// it. None of the controller's processes may be alive.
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

// resetWorkDir resets what guest code can store on the work directory itself: its mode, extended
// attributes and times.
func resetWorkDir() error {
	err := os.Chmod(workDir, 0o755) //nolint:gosec // It was made so.
	names := make([]byte, 64<<10)
	if n, _ := unix.Listxattr(workDir, names); n > 0 {
		for name := range strings.SplitSeq(string(names[:n-1]), "\x00") {
			_ = unix.Removexattr(workDir, name) // This fails for the host's attributes, which guest code cannot set either.
		}
	}
	return cmp.Or(err, unix.Utimes(workDir, nil))
}

// wipeLevel removes the entries of dir, and moves their subfolders up into dir. Call it until more is
// false. Working one level at a time means that no tree is too deep to remove.
func (b *box) wipeLevel(dir string) (more bool, err error) {
	var entries []os.DirEntry
	var foreign []string
	b.guest.do(func() {
		if unix.Faccessat(unix.AT_FDCWD, dir, unix.W_OK, unix.AT_EACCESS) == nil {
			entries, err = os.ReadDir(dir)
		}
		for _, entry := range entries {
			name := path.Join(dir, entry.Name())
			// The supervisor's own entries stay. But guest code can take one of their names in a box that has no
			// use for it, so the owner decides.
			reserved := dir == "/dev" || slices.Contains([]string{judgeDir, path.Dir(attachSocket)}, name)
			if name == brokerSocket || (reserved && !b.guest.owns(name)) {
				continue
			}
			if entry.IsDir() {
				more = true
				err = cmp.Or(err, flatten(name))
			} else if errors.Is(os.Remove(name), fs.ErrPermission) {
				foreign = append(foreign, name)
			}
		}
	})
	// These are hard links to another user's file, in a sticky folder, so only root can remove them.
	for _, name := range foreign {
		err = cmp.Or(err, os.Remove(name))
	}
	return more, err
}

// flatten removes a folder and its files, and moves its subfolders up beside it under random names.
func flatten(dir string) error {
	_ = unix.Chmod(dir, 0o700) // If this fails, so does the reading.
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		name := dir + "/" + entry.Name()
		if entry.IsDir() {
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
