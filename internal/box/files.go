package box

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// files is the host's view of a session's work directory. It applies the changes that the supervisor
// reports, and rejects any that would leave a directory which could not be restored.
type files struct {
	diskBytes int64
	// index has every entry of the directory, by path.
	index map[string]entryInfo
	// chunks is nil unless large files are kept as chunks. held has those that the box may name: the
	// directory's own, and those that have come or gone since the running call began.
	chunks savedfile.Chunks
	held   map[chunk.Ref]bool
	// changed holds the pieces of each part that has not been saved yet. A nil value is a removal.
	changed map[string][][]byte
	// unsavable is why a call's changes could not be reported.
	unsavable error

	// The last path that the running call has reported, and how many entries, chunks and bytes it has
	// reported so far.
	last        string
	lastWasList bool
	entries     int
	chunksSent  int64
	bytes       int64
	// listed is the size of the files that it has reported, with the chunks that were not sent.
	listed int64
}

type entryInfo struct {
	kind  savedfile.Kind
	bytes int64
	refs  []chunk.Ref
}

func infoOf(e savedfile.Entry) entryInfo {
	return entryInfo{kind: e.Kind, bytes: e.Size(), refs: e.Refs()}
}

const (
	// page is the largest page size in use. A tmpfs rounds its size up to a whole page.
	page = 64 << 10
	// spare is how far a full directory can be past the disk limit, since a tmpfs does not charge for
	// short links.
	spare         = page + 128*protocol.MaxEntries
	maxLinkTarget = 4095
)

// decodeEntry decodes one entry, and rejects it unless a directory could hold it under that name.
func decodeEntry(name string, value []byte) (savedfile.Entry, error) {
	e, err := savedfile.Decode(value)
	badFolder := e.Kind == savedfile.Folder && len(e.Data) > 0
	badLink := e.Kind == savedfile.Link && (len(e.Data) == 0 || len(e.Data) > maxLinkTarget || slices.Contains(e.Data, 0))
	if err != nil || !protocol.ValidPath(name) || badFolder || badLink {
		return e, fmt.Errorf("the entry %.200q is damaged", name)
	}
	return e, nil
}

// decodeParts returns the work directory's entries by path. It adds the folders that paths imply but no
// part describes.
func decodeParts(parts map[string][]byte) (_ map[string]savedfile.Entry, err error) {
	entries := map[string]savedfile.Entry{}
	for part, value := range parts {
		name, isFile := strings.CutPrefix(part, sandbox.PartFile)
		if !isFile || value == nil {
			continue
		}
		entries[name], err = decodeEntry(name, value)
		if err != nil {
			return nil, err
		}
		for dir := path.Dir(name); dir != "." && entries[dir].Kind == 0; dir = path.Dir(dir) {
			entries[dir] = savedfile.Entry{Kind: savedfile.Folder, Mode: 0o755, Modified: time.Now()}
		}
	}
	return entries, nil
}

func newFiles(entries map[string]savedfile.Entry, diskBytes int64, chunks savedfile.Chunks) (*files, error) {
	f := &files{diskBytes: diskBytes, chunks: chunks, index: map[string]entryInfo{}, changed: map[string][][]byte{}}
	for name, e := range entries {
		if e.List != nil && chunks == nil {
			return nil, fmt.Errorf("the entry %.200q is a list of chunks, which only package sessions can restore", name)
		}
		f.index[name] = infoOf(e)
	}
	return f, f.check()
}

// check fails if an entry has no parent folder, or if the directory is past its limits. It also
// forgets the chunks that no entry names.
func (f *files) check() error {
	var total int64
	f.held = map[chunk.Ref]bool{}
	for name, s := range f.index {
		if dir := path.Dir(name); dir != "." && f.index[dir].kind != savedfile.Folder {
			return fmt.Errorf("the entry %.200q is damaged: it is in no folder", name)
		}
		total += s.bytes
		f.hold(s.refs)
	}
	switch {
	case len(f.index) > protocol.MaxEntries:
		return f.explain(&protocol.Message{Problem: protocol.TooMany})
	case total > f.diskBytes+spare:
		return f.explain(&protocol.Message{Problem: protocol.DiskFull})
	}
	return nil
}

func (f *files) hold(refs []chunk.Ref) {
	for _, ref := range refs {
		f.held[ref] = true
	}
}

// explain returns the error for a problem that the supervisor found with the directory.
func (f *files) explain(m *protocol.Message) error {
	switch m.Problem {
	case protocol.TooMany:
		return fmt.Errorf("there are more than %d files, folders and links", protocol.MaxEntries)
	case protocol.DiskFull:
		return fmt.Errorf("the files are past the limit of %s, with sparse files and each hard link counted in full", size.Format(f.diskBytes))
	case protocol.TooLong:
		return fmt.Errorf("the path that starts %.100q is longer than %d bytes", m.Detail, protocol.MaxPath)
	case protocol.Locked:
		return errors.New("the work directory itself must stay open to its owner")
	default:
		return fmt.Errorf("the box reported %.300q", m.Detail)
	}
}

// mendedText tells the code what was done to a directory that could not have been saved.
func (f *files) mendedText(done *protocol.Message) string {
	if done.Problem == protocol.Locked {
		return fmt.Sprintf("%v, so its mode was put back", f.explain(done))
	}
	which := fmt.Sprintf("%.100q", done.Detail)
	if done.Mended > 1 {
		which += fmt.Sprintf(" and %d more", done.Mended-1)
	}
	action := "removed"
	if done.Problem == protocol.DiskFull {
		action = "removed, or cut back to its earlier size"
	}
	return fmt.Sprintf("%v. What did not fit was %s: %s. The other files and the variables were kept", f.explain(done), action, which)
}

// addChunk stores a chunk that the box has sent. The host hashes it, so a box cannot give it another's name.
func (f *files) addChunk(ctx context.Context, data []byte) error {
	f.chunksSent++
	f.bytes += int64(len(data))
	tooMany := f.chunksSent > f.diskBytes/chunk.MinBytes+protocol.MaxEntries
	if f.chunks == nil || len(data) == 0 || len(data) > chunk.MaxBytes || tooMany || f.bytes > f.diskBytes+spare {
		return errProtocol
	}
	sent := chunk.New(data)
	f.held[sent.Ref] = true
	if f.unsavable == nil {
		// The call goes on after a failure, so that its result is known. Save then reports the failure.
		f.unsavable = f.chunks.Put(ctx, sent)
	}
	return nil
}

// mayName reports whether the box may name all these chunks. The store has others, of its user's other
// sessions, which it must not get by guessing their hashes.
func (f *files) mayName(list *chunk.List) bool {
	tooMany := int64(len(list.Refs)) > list.Size()/chunk.MinBytes+1
	return f.chunks != nil && !tooMany && !slices.ContainsFunc(list.Refs, func(ref chunk.Ref) bool { return !f.held[ref] })
}

// add applies one frame of a call's changes. [protocol.Batch] describes the blobs.
func (f *files) add(ctx context.Context, blobs [][]byte) error {
	// The pieces are joined when they are saved, which takes as much again.
	var bytes int64
	for _, blob := range blobs {
		bytes += 2 * int64(len(blob))
	}
	if admit.Reserve(ctx, bytes, admit.DuringCode) != nil {
		return errNoMemory
	}
	for pair := range slices.Chunk(blobs, 2) {
		if len(pair) != 2 {
			return errProtocol
		}
		name := string(pair[0])
		piece := pair[1]
		part := sandbox.PartFile + name
		e, err := decodeEntry(name, piece)
		before, known := f.index[name]
		if name != f.last {
			f.entries++
		}
		f.bytes += int64(len(e.Data))
		f.listed += e.Size()
		switch {
		case f.entries > 2*protocol.MaxEntries, max(f.bytes, f.listed) > f.diskBytes+spare:
			// The limit on entries is doubled, since one call can remove a full directory and make another.
			return errProtocol
		case len(piece) == 0 && known:
			delete(f.index, name)
			f.changed[part] = nil
		case err != nil, e.List != nil && !f.mayName(e.List):
			return errProtocol
		case name != f.last:
			f.index[name] = infoOf(e)
			f.changed[part] = [][]byte{piece}
		case before.kind == savedfile.Regular && !f.lastWasList && e.Kind == savedfile.Regular && len(e.Data) > 0:
			// The same path again continues a large file.
			f.index[name] = entryInfo{kind: e.Kind, bytes: before.bytes + int64(len(e.Data))}
			f.changed[part] = append(f.changed[part], e.Data)
		default:
			return errProtocol
		}
		f.last = name
		f.lastWasList = e.List != nil
	}
	return nil
}

// finish ends a call's changes. Once the supervisor has had to leave some out, the host's view is
// incomplete, and nothing more can be saved.
func (f *files) finish(done *protocol.Message) (err error) {
	if done.Problem != "" && done.Mended == 0 && f.unsavable == nil {
		f.unsavable = f.explain(done)
	}
	if f.unsavable != nil {
		clear(f.index)
		clear(f.changed)
	} else if f.entries > 0 || f.chunksSent > 0 {
		err = f.check()
	}
	f.last = ""
	f.entries = 0
	f.chunksSent = 0
	f.bytes = 0
	f.listed = 0
	return err
}

// take returns the parts that have changed since it was last called.
func (f *files) take() (parts map[string][]byte, _ error) {
	if len(f.changed) > 0 {
		parts = map[string][]byte{}
		for name, pieces := range f.changed {
			parts[name] = slices.Concat(pieces...) // With no pieces this is nil, as a removal must be.
		}
		f.changed = map[string][][]byte{}
	}
	return parts, f.unsavable
}
