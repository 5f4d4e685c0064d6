package wasm

// This file turns a session's state into the parts that a store keeps, and back.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs/snapshot"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm/internal/memfs"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// The parts of a stored session, beside its files.
const (
	// partHeader is a [memoryHeader], as JSON.
	partHeader = "memory:head"
	// partPatch is followed by a number. Patch 0 applies to the base, and each later one holds the changes
	// of one cell.
	partPatch = "memory:"
	// partTemp is followed by a path beneath /tmp.
	partTemp = "temp:"
)

// The patches are compacted into one when the later ones are together larger than the first. So
// they take at most about twice the room that they need, and the cost of a compaction is spread
// over the cells before it.
const (
	// minCompaction is the size that the later patches may always reach, however small the first.
	minCompaction = 16 << 10
	maxPatches    = 1024
)

// A memoryHeader says what the stored patches apply to.
type memoryHeader struct {
	lineage
	// Cells counts the cells that patch 0 covers.
	Cells int `json:"cells"`
}

// saveState is what the store holds of an instance, and what has changed since it was saved.
type saveState struct {
	// lineage is zero until the memory is first saved.
	lineage lineage
	// patches counts the stored patches. firstBytes is the size of patch 0, and laterBytes that of the others.
	patches, firstBytes, laterBytes int

	// unsavedCells counts the cells since the last save. lastPatch has the changes of only the latest.
	unsavedCells int
	lastPatch    snapshot.Patch
	// changedFiles has the absolute paths that were written or removed since the last save.
	changedFiles map[string]bool
}

// canAppend reports whether patch may be stored after the others, with no compaction.
func (s *saveState) canAppend(patch snapshot.Patch) bool {
	if s.patches == 0 || s.patches >= maxPatches {
		return false
	}
	return s.laterBytes+len(patch) <= max(s.firstBytes, minCompaction)
}

func patchName(number int) string { return partPatch + strconv.Itoa(number) }

// Save returns the parts that have changed since the last save. A nil part is one to delete.
func (in *instance) Save(ctx context.Context) (sandbox.Saved, error) {
	defer in.lock()()
	parts := map[string][]byte{}
	for name := range in.saveState.changedFiles {
		if below, ok := strings.CutPrefix(name, memfs.Work+"/"); ok {
			parts[sandbox.PartFile+below] = in.savedFile(name)
		} else {
			parts[partTemp+strings.TrimPrefix(name, memfs.Temp+"/")] = in.savedFile(name)
		}
	}
	in.saveState.changedFiles = nil
	return sandbox.Saved{Parts: parts}, in.saveMemory(ctx, parts)
}

// savedFile returns the stored form of a file or a folder, or nil if it no longer exists.
func (in *instance) savedFile(name string) []byte {
	e, err := in.files.Stat(name)
	switch {
	case err != nil:
		return nil
	case e.Dir:
		return savedfile.Entry{Kind: savedfile.Folder, Mode: 0o755, Modified: e.Modified}.Encode()
	default:
		return savedfile.Entry{Kind: savedfile.Regular, Mode: 0o644, Modified: e.Modified, Data: e.Data}.Encode()
	}
}

// saveMemory adds the interpreter's changes to parts: one more patch if it can, and otherwise a
// new patch 0 that replaces them all.
func (in *instance) saveMemory(ctx context.Context, parts map[string][]byte) (err error) {
	s := &in.saveState
	if s.unsavedCells == 0 {
		return nil
	}
	oneCell := s.unsavedCells == 1
	patch := s.lastPatch
	s.unsavedCells = 0
	s.lastPatch = nil
	if oneCell && s.canAppend(patch) {
		parts[patchName(s.patches)] = patch
		s.patches++
		s.laterBytes += len(patch)
		return nil
	}

	if s.lineage == (lineage{}) {
		s.lineage, err = in.backend.runtimes.store(ctx, in.Assets)
		if err != nil {
			return err
		}
	}
	// The patch of a session's very first cell already applies to the base.
	if !oneCell || s.patches > 0 {
		patch = in.memory.Whole(in.runtime.Base())
	}
	for i := 1; i < s.patches; i++ {
		parts[patchName(i)] = nil
	}
	parts[patchName(0)] = patch
	s.patches = 1
	s.firstBytes = len(patch)
	s.laterBytes = 0
	parts[partHeader], err = json.Marshal(memoryHeader{lineage: s.lineage, Cells: in.cells})
	return err
}

// restore loads a new instance from stored parts. A session that has only files has no header.
func (in *instance) restore(ctx context.Context, parts map[string][]byte) error {
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		var err error
		if below, ok := strings.CutPrefix(name, sandbox.PartFile); ok {
			err = in.restoreFile(memfs.Work, below, parts[name])
		} else if below, ok := strings.CutPrefix(name, partTemp); ok {
			err = in.restoreFile(memfs.Temp, below, parts[name])
		}
		if errors.Is(err, memfs.NoSpace) {
			return fmt.Errorf("the session's files are past the limit of %s", size.Format(in.files.Limit))
		}
		if err != nil {
			return fmt.Errorf("restoring a file: %w", err)
		}
	}
	in.files.Commit()
	if parts[partHeader] == nil {
		return nil
	}
	return in.restoreMemory(ctx, parts)
}

// restoreFile writes one stored file or folder. It skips a symbolic link, which a session may have
// made in a box, because this file system has none. The link stays in the store.
func (in *instance) restoreFile(root, below string, value []byte) error {
	name := root + path.Clean("/"+below)
	entry, err := savedfile.Decode(value)
	if err == nil {
		err = in.files.MkdirAll(path.Dir(name), entry.Modified)
	}
	switch {
	case err != nil || entry.Kind == savedfile.Link:
		return err
	case entry.Kind == savedfile.Folder:
		return in.files.MkdirAll(name, entry.Modified)
	}
	return in.files.Write(name, entry.Data, false, entry.Modified)
}

func (in *instance) restoreMemory(ctx context.Context, parts map[string][]byte) (err error) {
	var header memoryHeader
	err = json.Unmarshal(parts[partHeader], &header)
	first := parts[patchName(0)]
	if err != nil || first == nil {
		return errors.New("the saved memory is damaged")
	}
	in.runtime, err = in.backend.runtimes.find(ctx, in.Assets, header.lineage)
	if err != nil {
		return err
	}
	s := &in.saveState
	totalBytes := 0
	for {
		patch := parts[patchName(s.patches)]
		if patch == nil {
			break
		}
		if err := in.memory.Replay(in.runtime.Base(), patch, maxMemory); err != nil {
			return err
		}
		totalBytes += len(patch)
		s.patches++
	}
	s.lineage = header.lineage
	s.firstBytes = len(first)
	s.laterBytes = totalBytes - len(first)
	in.cells = header.Cells + s.patches - 1 // Each patch after the first is one more cell.
	return nil
}
