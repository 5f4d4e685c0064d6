//go:build linux

package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
)

// A restorer fills a new box's work directory, as the guest and following no link.
type restorer struct{ made []restored }

type restored struct {
	name string
	savedfile.Entry
}

func (r *restorer) add(root string, blobs [][]byte) *protocol.Message {
	at := cursor{root: root}
	defer at.close()
	for i := 0; i+1 < len(blobs); i += 2 {
		if err := r.write(&at, string(blobs[i]), blobs[i+1]); errors.Is(err, unix.ENOSPC) {
			return refusal(protocol.DiskFull, "")
		} else if err != nil {
			return outcomeOf(fmt.Errorf("restoring %s: %w", blobs[i], err))
		}
	}
	return outcomeOf(nil)
}

func (r *restorer) write(at *cursor, name string, piece []byte) error {
	e, err := savedfile.Decode(piece)
	if err != nil {
		return err
	}
	dir, err := at.parent(name)
	if err != nil {
		return err
	}
	flags := unix.O_WRONLY | unix.O_APPEND | unix.O_NOFOLLOW | unix.O_CLOEXEC
	if len(r.made) == 0 || r.made[len(r.made)-1].name != name {
		flags |= unix.O_CREAT | unix.O_EXCL
		r.made = append(r.made, restored{name, savedfile.Entry{Kind: e.Kind, Mode: e.Mode, Modified: e.Modified}})
	}
	if e.Kind == savedfile.Folder {
		return unix.Mkdirat(dir, path.Base(name), 0o700)
	}
	if e.Kind == savedfile.Link {
		return unix.Symlinkat(string(e.Data), dir, path.Base(name))
	}
	fd, err := unix.Openat(dir, path.Base(name), flags, 0o600)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	_, err = file.Write(e.Data)
	return errors.Join(err, file.Close())
}

// finish sets modes and times, a folder's after those of what it holds.
func (r *restorer) finish(root string) error {
	at := cursor{root: root}
	defer at.close()
	for _, e := range slices.Backward(r.made) {
		dir, err := at.parent(e.name)
		if err == nil && e.Kind != savedfile.Link {
			err = unix.Fchmodat(dir, path.Base(e.name), uint32(e.Mode), 0)
		}
		if err == nil {
			when, _ := unix.TimeToTimespec(e.Modified) // It always fits in 64 bits.
			err = unix.UtimesNanoAt(dir, path.Base(e.name), []unix.Timespec{when, when}, unix.AT_SYMLINK_NOFOLLOW)
		}
		if err != nil {
			return fmt.Errorf("restoring %s: %w", e.name, err)
		}
	}
	r.made = nil
	return nil
}

// A cursor is [openParent] for many names, most of them in the same folder as the last.
type cursor struct {
	root string
	// dir is empty while fd is not open.
	dir string
	fd  int
}

func (c *cursor) parent(name string) (_ int, err error) {
	if dir := path.Dir(name); dir != c.dir {
		c.close()
		if c.fd, err = openParent(c.root, name, false); err != nil {
			_ = unix.Close(c.fd)
			return -1, err
		}
		c.dir = dir
	}
	return c.fd, nil
}

func (c *cursor) close() {
	if c.dir != "" {
		_ = unix.Close(c.fd)
		c.dir = ""
	}
}
