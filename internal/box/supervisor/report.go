//go:build linux

package supervisor

import (
	"bytes"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
)

// This file reads the entries that a scan could not rule out, and sends the host what it lacks of them.

// A receiver is the host, as one scan sees it.
type receiver struct {
	batch     protocol.Batch
	sendChunk func(data []byte) error
	// has are chunks that the host has, apart from those of the files that it knows.
	has []chunk.Ref
}

// report sends an entry, unless its metadata and its content are both unchanged.
func (s *scan) report(name string, to *receiver) error {
	n := s.found[name]
	old := s.nodes[name]
	if old != nil {
		n.memo = old.memo
	}
	if old != nil && old.metadata == n.metadata {
		if err := s.fingerprint(name, n); err != nil || n.sum == old.sum {
			n.stored = old.stored
			return err
		}
	}
	entry := savedfile.Entry{Kind: n.kind, Mode: fs.FileMode(n.mode), Modified: time.UnixMicro(n.modified)}
	if !s.inChunks(n) {
		return s.read(name, n, func(data []byte) error {
			entry.Data = data
			return to.batch.Add(name, entry.Encode())
		})
	}
	err := s.open(name, n, func(content io.Reader) (err error) {
		entry.List, n.memo, err = chunk.Split(content, n.memo, func(c chunk.Chunk) error { return s.sendIfNew(c, to) })
		return err
	})
	if err != nil {
		return err
	}
	n.sum = n.memo.Fingerprint
	n.stored = entry.List.Refs
	return to.batch.Add(name, entry.Encode())
}

func (s *scan) inChunks(n *node) bool {
	return s.chunked && n.kind == savedfile.Regular && n.size > savedfile.MaxInline
}

// sendIfNew sends a chunk, unless the host has it as part of any file.
func (s *scan) sendIfNew(c chunk.Chunk, to *receiver) error {
	if s.atHost == nil {
		s.atHost = map[chunk.Ref]bool{}
		for _, ref := range to.has {
			s.atHost[ref] = true
		}
		for _, n := range s.nodes {
			for _, ref := range n.stored {
				s.atHost[ref] = true
			}
		}
	}
	if s.atHost[c.Ref] {
		return nil
	}
	s.atHost[c.Ref] = true
	return to.sendChunk(c.Data)
}

// fingerprint sets n.sum.
func (s *scan) fingerprint(name string, n *node) error {
	if !s.inChunks(n) {
		return s.read(name, n, func([]byte) error { return nil })
	}
	return s.open(name, n, func(content io.Reader) (err error) {
		n.sum, err = chunk.Fingerprint(content, n.memo)
		return err
	})
}

// read passes an entry's data to piece, at least once even if it is empty, and sets n.sum.
func (s *scan) read(name string, n *node, piece func([]byte) error) error {
	if n.kind == savedfile.Folder {
		return piece(nil)
	}
	buffer := make([]byte, min(n.size, protocol.PieceBytes))
	if n.kind == savedfile.Link {
		dir, err := s.at.parent(name)
		if err == nil {
			_, err = unix.Readlinkat(dir, path.Base(name), buffer)
		}
		if err != nil {
			return err
		}
		n.sum = maphash.Bytes(s.seed, buffer)
		return piece(buffer)
	}
	return s.open(name, n, func(content io.Reader) error {
		n.sum = 0
		left := n.size
		for {
			buffer = buffer[:min(left, protocol.PieceBytes)]
			if _, err := io.ReadFull(content, buffer); err != nil {
				return err
			}
			n.sum = maphash.Comparable(s.seed, [2]uint64{n.sum, maphash.Bytes(s.seed, buffer)})
			if err := piece(buffer); err != nil {
				return err
			}
			left -= int64(len(buffer))
			if left == 0 {
				return nil
			}
		}
	})
}

// open passes a regular file's content to use. It sets n.database.
func (s *scan) open(name string, n *node, use func(content io.Reader) error) error {
	dir, err := s.at.parent(name)
	if err != nil {
		return err
	}
	fd, err := unix.Openat(dir, path.Base(name), unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	n.database = n.size > savedfile.MaxInline && isDatabase(file)
	return use(io.LimitReader(file, n.size))
}

// isDatabase reports whether a file is one of SQLite's or DuckDB's, by the marks that their formats begin with.
func isDatabase(file io.ReaderAt) bool {
	var start [16]byte
	_, _ = file.ReadAt(start[:], 0) // What cannot be read has none of the marks.
	isSQLite := string(start[:]) == "SQLite format 3\x00"
	isSQLiteLog := bytes.HasPrefix(start[:], []byte{0x37, 0x7f, 0x06}) && start[3]&^1 == 0x82
	isDuckDB := string(start[8:12]) == "DUCK"
	return isSQLite || isSQLiteLog || isDuckDB
}

// unobserved returns the held inodes that can have changed with no event for the watcher.
//
// A file that is merely open may have been mapped, written and unmapped within one call, which leaves no
// trace. Database engines keep large files open and never do that, so theirs count only while they are mapped.
func (t *tree) unobserved(held holdings) []uint64 {
	if len(held.Open) == 0 {
		return held.Mapped
	}
	databases := map[uint64]bool{}
	for _, n := range t.nodes {
		if n.database {
			databases[n.inode] = true
		}
	}
	return append(held.Mapped, slices.DeleteFunc(held.Open, func(inode uint64) bool { return databases[inode] })...)
}
