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

const batchBlobs = 512

// A Batch gathers entries of the work directory into frames. The blobs are, by turns, a path
// and a piece, which is an encoded savedfile.Entry. A path that comes twice in a row goes on
// with more of the same file. An empty piece is a removal.
type Batch struct {
	Send func(blobs [][]byte) error

	blobs [][]byte
	bytes int
}

// Add sends the batch if that fills it.
func (b *Batch) Add(name string, piece []byte) error {
	b.blobs = append(b.blobs, []byte(name), piece)
	if b.bytes += len(name) + len(piece); b.bytes < PieceBytes && len(b.blobs) < batchBlobs {
		return nil
	}
	return b.Flush()
}

// Flush sends what is left, if anything.
func (b *Batch) Flush() error {
	blobs := b.blobs
	if b.blobs, b.bytes = nil, 0; len(blobs) == 0 {
		return nil
	}
	return b.Send(blobs)
}

// ValidPath reports whether name is clean and beneath the work directory. Like a name on
// Linux, it need not be UTF-8.
func ValidPath(name string) bool {
	return name != "" && len(name) <= MaxPath && path.Clean("/"+name) == "/"+name && !strings.Contains(name, "\x00")
}
