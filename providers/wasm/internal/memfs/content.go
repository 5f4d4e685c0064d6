package memfs

import (
	"bytes"
	"io"
	"slices"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
)

// This file reads and writes a file's content, and keeps count of the memory that it takes.

func heldBytes(name string, e *Entry) int64 {
	if e == nil {
		return 0
	}
	held := entryBytes + len(name)
	for _, piece := range e.pieces {
		held += cap(piece)
	}
	return int64(held)
}

// Held is the memory that the file system takes, which includes what a rollback would bring back.
func (f *FS) Held() int64 { return f.held + f.undoHeld }

// Loaded reports whether the file's content is in memory. If not, it can be neither read nor appended
// to until [FS.Load].
func (e *Entry) Loaded() bool { return e.Size == 0 || e.pieces != nil }

// Data returns the content of a loaded file. It must not be changed.
func (e *Entry) Data() []byte {
	if len(e.pieces) == 1 {
		return e.pieces[0]
	}
	return bytes.Join(e.pieces, nil)
}

// Range returns a copy of at most length bytes of a loaded file, from offset on.
func (e *Entry) Range(offset, length int) []byte {
	data := []byte{}
	for _, piece := range e.pieces {
		rest := piece[min(offset, len(piece)):]
		data = append(data, rest[:min(len(rest), length-len(data))]...)
		offset = max(offset-len(piece), 0)
	}
	return data
}

// DataCost returns how much memory [Entry.Data] would take.
func (e *Entry) DataCost() int {
	if len(e.pieces) == 1 {
		return 0
	}
	return e.Size
}

// Reader reads a loaded file, without copying it whole.
func (e *Entry) Reader() io.Reader {
	readers := make([]io.Reader, len(e.pieces))
	for i, piece := range e.pieces {
		readers[i] = bytes.NewReader(piece)
	}
	return io.MultiReader(readers...)
}

// checkWrite checks that a file may be written, and returns what is kept of it: the file if the write
// appends, and otherwise an empty one.
func (f *FS) checkWrite(name string, size int, appending bool) (kept *Entry, _ error) {
	old, err := f.checkTarget(name)
	if err != nil {
		return nil, err
	}
	if old != nil && old.Dir {
		return nil, IsDir
	}
	kept = &Entry{}
	if old != nil && appending {
		kept = old
	}
	if f.size-chargedBytes(name, old)+chargedBytes(name, kept)+int64(size) > f.Limit {
		return nil, NoSpace
	}
	return kept, nil
}

// spare is how many bytes can be added to the file's last piece.
func (e *Entry) spare() int {
	if len(e.pieces) == 0 {
		return 0
	}
	last := e.pieces[len(e.pieces)-1]
	return cap(last) - len(last)
}

// newPieceBytes returns the size of the piece that is needed to add so many bytes to a file, or zero if they
// fit in its last.
func (e *Entry) newPieceBytes(size int) int {
	if size <= e.spare() {
		return 0
	}
	// A file that is appended to once will probably be appended to again.
	const mostSpare = 4 << 20
	return size - e.spare() + min(e.Size/4, mostSpare)
}

// WriteCost returns how much more memory the same call of [FS.Write] would take.
func (f *FS) WriteCost(name string, size int, appending bool) int64 {
	kept, err := f.checkWrite(name, size, appending)
	if err != nil {
		return 0
	}
	return int64(kept.newPieceBytes(size))
}

// Write copies data into a file, or onto the end of a loaded one.
//
// Appending never copies what is there. It fills the last piece beyond the end that earlier entries see,
// and those are read again only after a rollback, which drops this one.
func (f *FS) Write(name string, data []byte, appending bool, now time.Time) error {
	kept, err := f.checkWrite(name, len(data), appending)
	if err != nil {
		return err
	}
	pieces := slices.Clone(kept.pieces)
	fits := min(len(data), kept.spare())
	if fits > 0 {
		last := len(pieces) - 1
		pieces[last] = append(pieces[last], data[:fits]...)
	}
	if size := kept.newPieceBytes(len(data)); size > 0 {
		pieces = append(pieces, append(make([]byte, 0, size), data[fits:]...))
	}
	f.put(name, &Entry{Size: kept.Size + len(data), Modified: now, pieces: pieces})
	return nil
}

// Adopt makes a file of data, without copying it.
func (f *FS) Adopt(name string, data []byte, modified time.Time) error {
	return f.place(name, &Entry{Size: len(data), Modified: modified, pieces: [][]byte{slices.Clip(data)}})
}

// Link makes a file whose content stays in the store until it is needed.
func (f *FS) Link(name string, stored *chunk.List, modified time.Time) error {
	return f.place(name, &Entry{Size: int(stored.Size()), Modified: modified, Stored: stored})
}

// Loosen raises the limit by a little until restore is called. Names count against the limit, so without
// that an upload could not be as large as the limit itself.
func (f *FS) Loosen() (restore func()) {
	const names = 16 << 10
	f.Limit += names
	return func() { f.Limit -= names }
}

func (f *FS) place(name string, e *Entry) error {
	if _, err := f.checkWrite(name, e.Size, false); err != nil {
		return err
	}
	f.put(name, e)
	return nil
}

// Load gives a linked file its content, without copying it, and returns its new entry.
func (f *FS) Load(name string, data []byte) *Entry {
	loaded := *f.get(name)
	loaded.pieces = [][]byte{slices.Clip(data)}
	f.put(name, &loaded)
	return &loaded
}
