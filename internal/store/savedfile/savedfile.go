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

// HeadBytes is the size of an entry without its data.
const HeadBytes = 1 + 2 + 8

// An Entry is the value of a part named sandbox.PartFile and a clean, relative path.
type Entry struct {
	Kind     Kind
	Mode     fs.FileMode // The permission bits.
	Modified time.Time
	Data     []byte
}

// Encode returns the kind, the mode in two bytes, Unix microseconds in eight, and the data.
func (e Entry) Encode() []byte {
	out := append(make([]byte, 0, HeadBytes+len(e.Data)), byte(e.Kind))
	out = binary.BigEndian.AppendUint16(out, uint16(e.Mode.Perm()))
	out = binary.BigEndian.AppendUint64(out, uint64(e.Modified.UnixMicro()))
	return append(out, e.Data...)
}

// Decode is the inverse of [Entry.Encode]. The entry's data is a part of value.
func Decode(value []byte) (Entry, error) {
	if len(value) < HeadBytes || Kind(value[0]) != Regular && Kind(value[0]) != Folder && Kind(value[0]) != Link {
		return Entry{}, errors.New("a saved file is malformed")
	}
	return Entry{
		Kind:     Kind(value[0]),
		Mode:     fs.FileMode(binary.BigEndian.Uint16(value[1:])).Perm(),
		Modified: time.UnixMicro(int64(binary.BigEndian.Uint64(value[3:]))),
		Data:     value[HeadBytes:],
	}, nil
}
