// Package savedfile is the stored form of a work directory's entries. Every provider
// shares it, so a session keeps its files when its daemon changes provider.
package savedfile

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"time"
)

// A Kind is what an entry is.
type Kind byte

// The kinds. A link's data is its target.
const (
	Regular Kind = 'f'
	Folder  Kind = 'd'
	Link    Kind = 'l'
)

func (k Kind) valid() bool { return k == Regular || k == Folder || k == Link }

// HeaderBytes is the size of an entry without its data.
const HeaderBytes = 1 + 2 + 8

// An Entry is one file, folder or link. It is stored as the part whose name is sandbox.PartFile followed
// by its clean, relative path.
type Entry struct {
	Kind     Kind
	Mode     fs.FileMode // The permission bits.
	Modified time.Time
	Data     []byte
}

// Encode returns the kind, the mode in two bytes, Unix microseconds in eight, and the data.
func (e Entry) Encode() []byte {
	return append(e.AppendHeader(make([]byte, 0, HeaderBytes+len(e.Data))), e.Data...)
}

// AppendHeader appends all that [Entry.Encode] puts before the data.
func (e Entry) AppendHeader(out []byte) []byte {
	out = append(out, byte(e.Kind))
	out = binary.BigEndian.AppendUint16(out, uint16(e.Mode.Perm()))
	return binary.BigEndian.AppendUint64(out, uint64(e.Modified.UnixMicro()))
}

// Decode is the inverse of [Entry.Encode]. The entry's data shares value's memory.
func Decode(value []byte) (Entry, error) {
	if len(value) < HeaderBytes || !Kind(value[0]).valid() {
		return Entry{}, errors.New("a saved file is malformed")
	}
	return Entry{
		Kind:     Kind(value[0]),
		Mode:     fs.FileMode(binary.BigEndian.Uint16(value[1:])).Perm(),
		Modified: time.UnixMicro(int64(binary.BigEndian.Uint64(value[3:]))),
		Data:     value[HeaderBytes:],
	}, nil
}
