// Package chunk cuts data into pieces that are named by their hashes. The content decides where the cuts
// fall, so a change to one place, even an insertion, leaves all the other chunks as they were.
package chunk

import (
	"crypto/sha256"
	"errors"
	"io"
)

// The sizes of a chunk. Only the last of a file can be smaller than MinBytes. A change to one row of a
// database touches about four chunks, and SQLite writes each four times: to its log and to its file, when
// it is added and when it is wiped. These sizes keep that under 4 MiB.
const (
	MinBytes    = 64 << 10
	normalBytes = 128 << 10
	MaxBytes    = 256 << 10
)

// A Ref names a chunk.
type Ref struct {
	SHA256 [sha256.Size]byte
	Size   int
}

// A Chunk is a piece of data with its name.
type Chunk struct {
	Ref
	Data []byte
}

// New names some data, and does not copy it.
func New(data []byte) Chunk {
	return Chunk{Ref: Ref{SHA256: sha256.Sum256(data), Size: len(data)}, Data: data}
}

// A List is a whole file as its chunks, in order.
type List struct {
	// SHA256 is the hash of the whole.
	SHA256 [sha256.Size]byte
	Refs   []Ref
}

// Size returns the size of the whole.
func (l *List) Size() (bytes int64) {
	for _, ref := range l.Refs {
		bytes += int64(ref.Size)
	}
	return bytes
}

// AppendRange appends length bytes from offset to out, or fewer if the file ends first. It gets only the
// chunks that it needs.
func (l *List) AppendRange(out []byte, offset, length int64, get func(Ref) ([]byte, error)) ([]byte, error) {
	for _, ref := range l.Refs {
		size := int64(ref.Size)
		if length <= 0 {
			break
		}
		if offset >= size {
			offset -= size
			continue
		}
		data, err := get(ref)
		if err != nil {
			return nil, err
		}
		taken := min(size-offset, length)
		out = append(out, data[offset:][:taken]...)
		offset = 0
		length -= taken
	}
	return out, nil
}

// ignoreEOF returns nil for the error that only says that a reader has ended.
func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
