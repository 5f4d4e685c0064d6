package box

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// files follows a session's work directory, and lets through only changes that leave one
// which could be restored.
type files struct {
	diskBytes int64
	index     map[string]shape
	// changed holds the parts that have not been saved.
	changed map[string][]byte
	// unsavable is why a call's changes could not be reported.
	unsavable error

	// What the running call has sent: the last path, and how many entries and bytes.
	last    string
	entries int
	bytes   int64
}

type shape struct {
	kind  savedfile.Kind
	bytes int64
}

const (
	// A tmpfs rounds its size up to a page, and this is the largest.
	page = 64 << 10
	// spare is what a full directory holds beyond its limit, since short links are not charged.
	spare         = page + 128*protocol.MaxEntries
	maxLinkTarget = 4095
)

func decodeEntry(name string, value []byte) (savedfile.Entry, error) {
	e, err := savedfile.Decode(value)
	if err != nil || !protocol.ValidPath(name) || e.Kind == savedfile.Folder && len(e.Data) > 0 ||
		e.Kind == savedfile.Link && (len(e.Data) == 0 || len(e.Data) > maxLinkTarget || slices.Contains(e.Data, 0)) {
		return e, fmt.Errorf("the entry %.200q is damaged", name)
	}
	return e, nil
}

// decodeParts returns the work directory's entries by path, with any folder that they only imply.
func decodeParts(parts map[string][]byte) (_ map[string]savedfile.Entry, err error) {
	entries := map[string]savedfile.Entry{}
	for part, value := range parts {
		name, isFile := strings.CutPrefix(part, sandbox.PartFile)
		if !isFile || value == nil {
			continue
		}
		if entries[name], err = decodeEntry(name, value); err != nil {
			return nil, err
		}
		for dir := path.Dir(name); dir != "." && entries[dir].Kind == 0; dir = path.Dir(dir) {
			entries[dir] = savedfile.Entry{Kind: savedfile.Folder, Mode: 0o755, Modified: time.Now()}
		}
	}
	return entries, nil
}

// restore sends each folder before what it holds.
func restore(entries map[string]savedfile.Entry, send func([][]byte) error) error {
	batch := protocol.Batch{Send: send}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		piece := entries[name]
		for rest, first := piece.Data, true; first || len(rest) > 0; first = false {
			n := min(len(rest), protocol.PieceBytes)
			piece.Data, rest = rest[:n], rest[n:]
			if err := batch.Add(name, piece.Encode()); err != nil {
				return err
			}
		}
	}
	return batch.Flush()
}

func newFiles(entries map[string]savedfile.Entry, diskBytes int64) (*files, error) {
	f := &files{diskBytes: diskBytes, index: map[string]shape{}, changed: map[string][]byte{}}
	for name, e := range entries {
		f.index[name] = shape{e.Kind, int64(len(e.Data))}
	}
	return f, f.check()
}

func (f *files) check() error {
	var total int64
	for name, s := range f.index {
		if dir := path.Dir(name); dir != "." && f.index[dir].kind != savedfile.Folder {
			return fmt.Errorf("the entry %.200q is damaged: it is in no folder", name)
		}
		total += s.bytes
	}
	switch {
	case len(f.index) > protocol.MaxEntries:
		return f.explain(&protocol.Message{Problem: protocol.TooMany})
	case total > f.diskBytes+spare:
		return f.explain(&protocol.Message{Problem: protocol.DiskFull})
	}
	return nil
}

func (f *files) explain(m *protocol.Message) error {
	switch m.Problem {
	case protocol.TooMany:
		return fmt.Errorf("there are more than %d files, folders and links", protocol.MaxEntries)
	case protocol.DiskFull:
		return fmt.Errorf("the files are past the limit of %s, with sparse files and each hard link counted in full", size.Format(f.diskBytes))
	case protocol.TooLong:
		return fmt.Errorf("the path that starts %.100q is longer than %d bytes", m.Detail, protocol.MaxPath)
	default:
		return fmt.Errorf("the box reported %.300q", m.Detail)
	}
}

// add takes one frame of a call's changes.
func (f *files) add(blobs [][]byte) error {
	for pair := range slices.Chunk(blobs, 2) {
		if len(pair) != 2 {
			return errOutOfTurn
		}
		name, piece := string(pair[0]), pair[1]
		part := sandbox.PartFile + name
		e, err := decodeEntry(name, piece)
		before, known := f.index[name]
		if name != f.last {
			f.entries++
		}
		// A call can remove a full directory and make another.
		switch f.bytes += int64(len(e.Data)); {
		case f.entries > 2*protocol.MaxEntries, f.bytes > f.diskBytes+spare:
			return errOutOfTurn
		case len(piece) == 0 && known:
			delete(f.index, name)
			f.changed[part] = nil
		case err != nil:
			return errOutOfTurn
		case name != f.last:
			f.index[name], f.changed[part] = shape{e.Kind, int64(len(e.Data))}, piece
		case before.kind == savedfile.Regular && e.Kind == savedfile.Regular && len(e.Data) > 0:
			f.index[name], f.changed[part] = shape{e.Kind, before.bytes + int64(len(e.Data))}, append(f.changed[part], e.Data...)
		default:
			return errOutOfTurn
		}
		f.last = name
	}
	return nil
}

// finish ends a call's changes. Once some were left out, nothing more can be saved.
func (f *files) finish(done *protocol.Message) (err error) {
	if done.Problem != "" && f.unsavable == nil {
		f.unsavable = f.explain(done)
	}
	if f.unsavable != nil {
		clear(f.index)
		clear(f.changed)
	} else if f.entries > 0 {
		err = f.check()
	}
	f.last, f.entries, f.bytes = "", 0, 0
	return err
}

func (f *files) take() (parts map[string][]byte, _ error) {
	if len(f.changed) > 0 {
		parts, f.changed = f.changed, map[string][]byte{}
	}
	return parts, f.unsavable
}
