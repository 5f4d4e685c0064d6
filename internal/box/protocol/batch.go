package protocol

import (
	"path"
	"strings"
)

// The bounds of a work directory that can be saved, beside Limits.DiskBytes.
const (
	MaxEntries = 20_000
	MaxPath    = 1024
)

// PieceBytes is the most of a file that one piece of a [Batch] holds.
const PieceBytes = 1 << 20

// batchBlobs is the most blobs that one frame of a [Batch] holds.
const batchBlobs = 512

// A Batch gathers entries of the work directory into frames. The blobs alternate between a path and a
// piece, which is an encoded savedfile.Entry. If a path comes twice in a row, the second piece
// continues the same file. An empty piece is a removal.
//
// A file that the host has as chunks ends with a piece that is their list. From the supervisor, that is
// the file's only piece.
type Batch struct {
	Send func(blobs [][]byte) error

	blobs [][]byte
	bytes int
}

// Add appends one piece, and sends the batch if it is then full.
func (b *Batch) Add(name string, piece []byte) error {
	b.blobs = append(b.blobs, []byte(name), piece)
	b.bytes += len(name) + len(piece)
	if b.bytes < PieceBytes && len(b.blobs) < batchBlobs {
		return nil
	}
	return b.Flush()
}

// Flush sends what is left, if anything.
func (b *Batch) Flush() error {
	blobs := b.blobs
	b.blobs = nil
	b.bytes = 0
	if len(blobs) == 0 {
		return nil
	}
	return b.Send(blobs)
}

// ValidPath reports whether name is clean and beneath the work directory. Like a name on
// Linux, it need not be UTF-8.
func ValidPath(name string) bool {
	return name != "" && len(name) <= MaxPath && path.Clean("/"+name) == "/"+name && !strings.Contains(name, "\x00")
}
