//go:build linux

package supervisor

import (
	"errors"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
)

// An upload is a large file that the host is sending ahead of the Exec that writes it. Its methods run as the guest.
type upload struct {
	// staged has the file, once it has been begun.
	staged []stagedFile
	// chunks are those that the host has of it, which need not be sent back.
	chunks []chunk.Ref
	// replaced is set once the file that was at its path has been removed to make room.
	replaced bool
}

// add appends the pieces of one [protocol.Upload] frame.
func (u *upload) add(root string, m *protocol.Message, unsized unsizedMounts) *protocol.Message {
	name := string(m.Blob(0))
	flags := os.O_WRONLY | os.O_APPEND | unix.O_NOFOLLOW
	if len(u.staged) == 0 {
		if !canReplace(root, name) {
			return refusal(protocol.InTheWay, name)
		}
		if m.Replace {
			u.replaced = true
			freeFile(root, name)
		}
		u.staged = []stagedFile{newStagedFile(root, name)}
		flags |= os.O_CREATE | os.O_EXCL
	}
	file, err := os.OpenFile(u.staged[0].temporary, flags, 0o644)
	if err != nil {
		return writeRefusal(name, err, unsized)
	}
	for i := 1; i < len(m.Blobs) && err == nil; i += 2 {
		var piece savedfile.Entry
		piece, err = savedfile.Decode(m.Blobs[i])
		u.chunks = piece.Refs()
		if err == nil {
			_, err = file.Write(piece.Data)
		}
	}
	if refused := writeRefusal(name, errors.Join(err, file.Close()), unsized); refused != nil {
		return refused
	}
	return replyFor(nil)
}

// freeFile gives back the room that a file takes. If it cannot, the upload finds the disk full.
func freeFile(root, name string) {
	dir, _ := openParent(root, name, false)
	defer unix.Close(dir)
	// Removing alone frees nothing while an interpreter has the file open.
	if fd, err := unix.Openat(dir, path.Base(name), unix.O_WRONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) == nil && stat.Nlink == 1 {
			_ = unix.Ftruncate(fd, 0)
		}
		_ = unix.Close(fd)
	}
	_ = unix.Unlinkat(dir, path.Base(name), 0)
}

// dropUpload deletes an upload that will not be written. It fails if the work directory is not then as the
// host last heard of it.
func (b *box) dropUpload() error {
	dropped := b.upload
	b.upload = upload{}
	if dropped.replaced {
		return errors.New("a file was removed for an upload that did not finish")
	}
	for _, file := range dropped.staged {
		b.guest.do(func() { _ = os.Remove(file.temporary) }) // If it is still there, the next scan reports it.
	}
	return nil
}
