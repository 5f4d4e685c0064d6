package sessions

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"fmt"
	"maps"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/checkpoint"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A manifest describes each of a session's stored parts, by name.
type manifest map[string]partInfo

type partInfo struct {
	summary
	// bytes is what the part counts for against the quotas, apart from its chunks.
	bytes int64
	// content is the hash of a regular file.
	content [sha256.Size]byte
	chunks  []chunk.Ref
	// template is set for a checkpoint's delta, and mark for its mark.
	template string
	mark     *checkpoint.Mark
}

// A summary is stored beside each part, so that files can be listed without their content, and one part
// can be checked without the others.
type summary struct {
	// sum is the digest of the part's name and value.
	sum [sha256.Size]byte
	// fileSize is negative unless the part is a regular file.
	fileSize int64
}

const summaryBytes = sha256.Size + 8

func (s summary) encode() []byte { return binary.BigEndian.AppendUint64(s.sum[:], uint64(s.fileSize)) }

// decodeSummary reports false for a part of format 1, which has none.
func decodeSummary(data []byte) (_ summary, ok bool) {
	if len(data) != summaryBytes {
		return summary{}, false
	}
	return summary{sum: [sha256.Size]byte(data), fileSize: int64(binary.BigEndian.Uint64(data[sha256.Size:]))}, true
}

func partSum(name string, value []byte) (sum [sha256.Size]byte) {
	digest := sha256.New()
	fmt.Fprintf(digest, "%d:%s", len(name), name)
	digest.Write(value)
	digest.Sum(sum[:0])
	return sum
}

func describePart(name string, value []byte) partInfo {
	info := partInfo{summary: summary{sum: partSum(name, value), fileSize: -1}, bytes: store.PartBytes(name, value)}
	if entry, ok := regularFile(name, value); ok {
		info.fileSize = entry.Size()
		info.content = entry.SHA256()
		info.chunks = entry.Refs()
	}
	switch name {
	case checkpoint.PartMark:
		info.mark = checkpoint.DecodeMark(value)
	case checkpoint.PartDelta:
		if delta, err := checkpoint.DecodeDelta(value); err == nil {
			info.chunks = delta.Refs()
			info.template = delta.Template
		}
	}
	return info
}

// regularFile decodes a part, if it is a regular file.
func regularFile(name string, value []byte) (_ savedfile.Entry, ok bool) {
	if !savedfile.IsEntry(name) {
		return savedfile.Entry{}, false
	}
	entry, err := savedfile.Decode(value)
	return entry, err == nil && entry.Kind == savedfile.Regular
}

// isFile reports whether a part is an entry of the work directory.
func isFile(part string) bool { return strings.HasPrefix(part, sandbox.PartFile) }

// apply records changed parts in the manifest and in row, and returns how many bytes the state has grown
// by. A nil value removes its part.
//
// The row's PartsSum is the XOR of the parts' digests. So it can be updated without reading the unchanged
// parts, and it shows when a part is missing or out of date.
func (m manifest) apply(row *store.Session, changes map[string][]byte) (grown int64) {
	sum := make([]byte, sha256.Size)
	copy(sum, row.PartsSum)
	for name, value := range changes {
		old := m[name]
		now := partInfo{}
		delete(m, name)
		if value != nil {
			now = describePart(name, value)
			m[name] = now
		}
		subtle.XORBytes(sum, sum, old.sum[:])
		subtle.XORBytes(sum, sum, now.sum[:])
		grown += now.bytes - old.bytes
	}
	row.PartsSum = sum
	if len(m) == 0 {
		row.PartsSum = nil
	}
	row.StoredBytes += grown
	return grown
}

// describeParts returns the manifest of a whole state, and the PartsSum that its row should have.
func describeParts(parts map[string][]byte) (_ manifest, partsSum []byte) {
	found := manifest{}
	var row store.Session
	found.apply(&row, parts)
	return found, row.PartsSum
}

// deleteInterpreters leaves only the files in a map of parts, or in a manifest.
func deleteInterpreters[Part any](parts map[string]Part) {
	maps.DeleteFunc(parts, func(name string, _ Part) bool { return !isFile(name) })
}

// toStore returns changes that have been applied, as the store takes them.
func (m manifest) toStore(changes map[string][]byte) map[string]*store.Part {
	parts := make(map[string]*store.Part, len(changes))
	for name, value := range changes {
		parts[name] = nil
		if value != nil {
			parts[name] = &store.Part{Value: value, Summary: m[name].encode(), Chunks: m[name].chunks, Template: m[name].template}
		}
	}
	return parts
}

// hasFile reports whether the work directory has an entry at a clean path.
func (m manifest) hasFile(path string) bool {
	_, found := m[sandbox.PartFile+path]
	return found
}

// mark returns nil unless the state has a checkpoint that is current.
func (m manifest) mark() *checkpoint.Mark { return m[checkpoint.PartMark].mark }

// checkpointBytes is about what the state's checkpoint counts for against the quotas.
func (m manifest) checkpointBytes() int64 {
	delta := m[checkpoint.PartDelta]
	bytes := delta.bytes
	for _, ref := range delta.chunks {
		bytes += int64(ref.Size) + store.ChunkCharge
	}
	return bytes
}

// hasInterpreter reports whether the state has a snapshot or a current checkpoint. Every part but a file belongs to
// one of those, or is a checkpoint that is out of date.
func (m manifest) hasInterpreter() bool {
	for name := range m {
		if !isFile(name) && name != checkpoint.PartDelta {
			return true
		}
	}
	return false
}

// removeInterpreters returns the changes that would leave only the files.
func (m manifest) removeInterpreters() map[string][]byte {
	changes := map[string][]byte{}
	for name := range m {
		if !isFile(name) {
			changes[name] = nil
		}
	}
	return changes
}
