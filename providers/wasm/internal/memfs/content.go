package memfs

import (
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
)

// This file writes a file's content, and keeps count of the memory that it takes.

func heldBytes(name string, e *Entry) int64 {
	if e == nil {
		return 0
	}
	return int64(entryBytes + len(name) + cap(e.saved))
}

// Held is the memory that the file system takes, which includes what a rollback would bring back.
func (f *FS) Held() int64 { return f.held + f.undoHeld }

// Saved returns the entry in its stored form. Once the entry is committed, those bytes never change.
func (e *Entry) Saved() []byte {
	if e.Dir {
		return savedfile.Entry{Kind: savedfile.Folder, Mode: 0o755, Modified: e.Modified}.Encode()
	}
	return e.saved
}

// checkWrite checks that a file may be written, and returns what is kept of it: the file if the write
// appends, and otherwise an empty one.
func (f *FS) checkWrite(name string, bytes int, appending bool) (kept *Entry, _ error) {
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
	if f.size-chargedBytes(name, old)+chargedBytes(name, kept)+int64(bytes) > f.Limit {
		return nil, NoSpace
	}
	return kept, nil
}

// bufferFor returns the size of the new buffer that is needed to add bytes to a file, or zero if they fit
// in its own. A committed file's buffer is never written to, since the store may have it.
func (f *FS) bufferFor(kept *Entry, bytes int) int {
	size := savedfile.HeaderBytes + len(kept.Data) + bytes
	switch {
	case kept.saved == nil:
		return size
	case kept.commit == f.commits && size <= cap(kept.saved):
		return 0
	}
	// A file that is appended to once will probably be appended to again.
	const mostSpare = 16 << 20
	return size + min(size/4, mostSpare)
}

// WriteCost returns how much more memory the same call of [FS.Write] would take.
func (f *FS) WriteCost(name string, bytes int, appending bool) int64 {
	kept, err := f.checkWrite(name, bytes, appending)
	if err != nil {
		return 0
	}
	return int64(f.bufferFor(kept, bytes))
}

// Write copies data into a file, or onto its end.
func (f *FS) Write(name string, data []byte, appending bool, now time.Time) error {
	kept, err := f.checkWrite(name, len(data), appending)
	if err != nil {
		return err
	}
	saved := kept.saved
	if size := f.bufferFor(kept, len(data)); size > 0 {
		saved = append(make([]byte, savedfile.HeaderBytes, size), kept.Data...)
	}
	savedfile.Entry{Kind: savedfile.Regular, Mode: 0o644, Modified: now}.AppendHeader(saved[:0])
	saved = append(saved, data...)
	f.put(name, &Entry{Data: saved[savedfile.HeaderBytes:], Modified: now, saved: saved, commit: f.commits})
	return nil
}

// Adopt makes a file from the stored form of a regular one, without copying it. Commit before the next write.
func (f *FS) Adopt(name string, saved []byte, modified time.Time) error {
	data := saved[savedfile.HeaderBytes:]
	if _, err := f.checkWrite(name, len(data), false); err != nil {
		return err
	}
	f.put(name, &Entry{Data: data, Modified: modified, saved: saved, commit: f.commits})
	return nil
}
