// Package savedfile is the stored form of a work directory's entries. Every provider
// shares it, so a session keeps its files when its daemon changes provider.
package savedfile

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A Kind is what an entry is.
type Kind byte

// The kinds. A link's data is its target.
const (
	Regular Kind = 'f'
	Folder  Kind = 'd'
	Link    Kind = 'l'
	// chunked is how a regular file is stored when it has a list of chunks in place of its data.
	chunked Kind = 'c'
)

const (
	headerBytes = 1 + 2 + 8
	// refBytes is the size of one chunk in a list: its hash and its size.
	refBytes = sha256.Size + 4
	// MaxInline is the size of the largest file that is kept in its entry, where there are chunks.
	MaxInline = chunk.MinBytes
)

// PartTemp starts the name of each entry of /tmp, for a provider that saves those.
const PartTemp = "temp:"

// IsEntry reports whether the part with this name is an [Entry].
func IsEntry(part string) bool {
	return strings.HasPrefix(part, sandbox.PartFile) || strings.HasPrefix(part, PartTemp)
}

// An Entry is one file, folder or link. It is stored as the part whose name is sandbox.PartFile followed
// by its clean, relative path.
type Entry struct {
	Kind     Kind
	Mode     fs.FileMode // The permission bits.
	Modified time.Time
	Data     []byte
	// List, if set, stands for a regular file's Data.
	List *chunk.List
}

// Size returns the size of the entry's data, wherever that is.
func (e Entry) Size() int64 {
	if e.List != nil {
		return e.List.Size()
	}
	return int64(len(e.Data))
}

// SHA256 returns the hash of the entry's data, wherever that is.
func (e Entry) SHA256() [sha256.Size]byte {
	if e.List != nil {
		return e.List.SHA256
	}
	return sha256.Sum256(e.Data)
}

// Refs returns the chunks that the entry names, if any.
func (e Entry) Refs() []chunk.Ref {
	if e.List == nil {
		return nil
	}
	return e.List.Refs
}

// Encode returns the kind, the mode in two bytes, Unix microseconds in eight, and the data. For a list,
// the data is the hash of the whole, and then each chunk's hash and its size in four bytes.
func (e Entry) Encode() []byte {
	kind := e.Kind
	if e.List != nil {
		kind = chunked
	}
	out := make([]byte, 0, headerBytes+len(e.Data))
	out = append(out, byte(kind))
	out = binary.BigEndian.AppendUint16(out, uint16(e.Mode.Perm()))
	out = binary.BigEndian.AppendUint64(out, uint64(e.Modified.UnixMicro()))
	if e.List == nil {
		return append(out, e.Data...)
	}
	out = append(out, e.List.SHA256[:]...)
	for _, ref := range e.List.Refs {
		out = append(out, ref.SHA256[:]...)
		out = binary.BigEndian.AppendUint32(out, uint32(ref.Size))
	}
	return out
}

var errMalformed = errors.New("a saved file is malformed")

// Decode is the inverse of [Entry.Encode]. The entry's data shares value's memory.
func Decode(value []byte) (Entry, error) {
	if len(value) < headerBytes {
		return Entry{}, errMalformed
	}
	e := Entry{
		Kind:     Kind(value[0]),
		Mode:     fs.FileMode(binary.BigEndian.Uint16(value[1:])).Perm(),
		Modified: time.UnixMicro(int64(binary.BigEndian.Uint64(value[3:]))),
	}
	data := value[headerBytes:]
	switch e.Kind {
	case Regular, Folder, Link:
		e.Data = data
		return e, nil
	case chunked:
		e.Kind = Regular
		e.List = decodeList(data)
	}
	if e.List == nil {
		return Entry{}, errMalformed
	}
	return e, nil
}

// decodeList returns nil for data that is not a list.
func decodeList(data []byte) *chunk.List {
	if len(data) < sha256.Size || (len(data)-sha256.Size)%refBytes != 0 {
		return nil
	}
	list := &chunk.List{SHA256: [sha256.Size]byte(data)}
	for item := range slices.Chunk(data[sha256.Size:], refBytes) {
		size := binary.BigEndian.Uint32(item[sha256.Size:])
		if size == 0 || size > chunk.MaxBytes {
			return nil
		}
		list.Refs = append(list.Refs, chunk.Ref{SHA256: [sha256.Size]byte(item), Size: int(size)})
	}
	return list
}
