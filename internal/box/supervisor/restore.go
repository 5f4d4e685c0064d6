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
	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
)

// A restorer fills a new box's work directory, as the guest and following no link.
type restorer struct {
	made []restored
	// chunks has, by path, those that the host has of each file.
	chunks map[string][]chunk.Ref
}

// restored is an entry that has been made, and still needs its mode and time. It holds no data.
type restored struct {
	name string
	savedfile.Entry
}

// add makes the entries of one [protocol.Restore] frame.
func (r *restorer) add(root string, blobs [][]byte) *protocol.Message {
	at := cursor{root: root}
	defer at.close()
	for i := 0; i+1 < len(blobs); i += 2 {
		err := r.write(&at, string(blobs[i]), blobs[i+1])
		if errors.Is(err, unix.ENOSPC) {
			return refusal(protocol.DiskFull, "")
		}
		if err != nil {
			return replyFor(fmt.Errorf("restoring %s: %w", blobs[i], err))
		}
	}
	return replyFor(nil)
}

// write makes one entry, or appends to the last file if the name is the same. The entry gets a mode
// that lets its owner write, until finish sets the real one.
func (r *restorer) write(at *cursor, name string, piece []byte) error {
	e, err := savedfile.Decode(piece)
	if err != nil {
		return err
	}
	if e.List != nil {
		if r.chunks == nil {
			r.chunks = map[string][]chunk.Ref{}
		}
		r.chunks[name] = e.List.Refs
		return nil
	}
	dir, err := at.parent(name)
	if err != nil {
		return err
	}
	flags := unix.O_WRONLY | unix.O_APPEND | unix.O_NOFOLLOW | unix.O_CLOEXEC
	if len(r.made) == 0 || r.made[len(r.made)-1].name != name {
		flags |= unix.O_CREAT | unix.O_EXCL
		r.made = append(r.made, restored{name, savedfile.Entry{
			Kind:     e.Kind,
			Mode:     e.Mode,
			Modified: e.Modified,
		}})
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

// finish sets the saved modes and times. It goes backwards, so that a folder becomes read-only only
// after its content is done.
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

// A cursor is [openParent] for a series of names. It keeps the last folder open, since the next name is
// usually in it too.
type cursor struct {
	root string
	// dir is empty while fd is not open.
	dir string
	fd  int
}

func (c *cursor) parent(name string) (_ int, err error) {
	if dir := path.Dir(name); dir != c.dir {
		c.close()
		c.fd, err = openParent(c.root, name, false)
		if err != nil {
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
