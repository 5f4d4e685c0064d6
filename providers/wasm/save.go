package wasm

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
	// partHead is a [head], as JSON.
	partHead = "memory:head"
	// partPatch is followed by a number. Patch 0 is from the base, and each later one is one cell's.
	partPatch = "memory:"
	// partTemp is followed by a path beneath /tmp.
	partTemp = "temp:"
)

// The patches are compacted into one when the later ones outweigh the first. So they take at
// most about twice the room that they need, and a compaction is paid for by the cells before it.
const (
	minCompaction = 16 << 10
	maxPatches    = 1024
)

type head struct {
	lineage
	// Cells counts those that patch 0 covers.
	Cells int `json:"cells"`
}

// ledger is how an instance's state differs from what is stored.
type ledger struct {
	lineage                         lineage
	patches, firstBytes, laterBytes int

	// cells counts those that are not stored, and patch is the last one's.
	cells int
	patch snapshot.Patch
	files map[string]bool
}

func (in *instance) Save(ctx context.Context) (sandbox.Saved, error) {
	defer in.lock()()
	parts := map[string][]byte{}
	for name := range in.ledger.files {
		if below, ok := strings.CutPrefix(name, memfs.Work+"/"); ok {
			parts[sandbox.PartFile+below] = in.savedFile(name)
		} else {
			parts[partTemp+strings.TrimPrefix(name, memfs.Temp+"/")] = in.savedFile(name)
		}
	}
	in.ledger.files = nil
	return sandbox.Saved{Parts: parts}, in.saveMemory(ctx, parts)
}

func (in *instance) savedFile(name string) []byte {
	switch e, err := in.files.Stat(name); {
	case err != nil:
		return nil
	case e.Dir:
		return savedfile.Entry{Kind: savedfile.Folder, Mode: 0o755, Modified: e.Modified}.Encode()
	default:
		return savedfile.Entry{Kind: savedfile.Regular, Mode: 0o644, Modified: e.Modified, Data: e.Data}.Encode()
	}
}

func (in *instance) saveMemory(ctx context.Context, parts map[string][]byte) (err error) {
	l := &in.ledger
	if l.cells == 0 {
		return nil
	}
	cells, patch := l.cells, l.patch
	l.cells, l.patch = 0, nil
	if cells == 1 && l.patches > 0 && l.patches < maxPatches && l.laterBytes+len(patch) <= max(l.firstBytes, minCompaction) {
		parts[partPatch+strconv.Itoa(l.patches)] = patch
		l.patches, l.laterBytes = l.patches+1, l.laterBytes+len(patch)
		return nil
	}
	if l.lineage == (lineage{}) {
		if l.lineage, err = in.backend.runtimes.store(ctx, in.Assets); err != nil {
			return err
		}
	}
	if cells > 1 || l.patches > 0 {
		patch = in.saved.Whole(in.runtime.Base())
	}
	for i := 1; i < l.patches; i++ {
		parts[partPatch+strconv.Itoa(i)] = nil
	}
	parts[partPatch+"0"] = patch
	l.patches, l.firstBytes, l.laterBytes = 1, len(patch), 0
	parts[partHead], err = json.Marshal(head{l.lineage, in.cells})
	return err
}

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
		} else if err != nil {
			return fmt.Errorf("restoring a file: %w", err)
		}
	}
	in.files.Commit()
	if parts[partHead] == nil {
		return nil
	}
	return in.restoreMemory(ctx, parts)
}

// restoreFile passes over a box's links, which this file system cannot have. They stay in the store.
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
	var h head
	if json.Unmarshal(parts[partHead], &h) != nil || parts[partPatch+"0"] == nil {
		return errors.New("the saved memory is damaged")
	}
	if in.runtime, err = in.backend.runtimes.find(ctx, in.Assets, h.lineage); err != nil {
		return err
	}
	l := &in.ledger
	for ; parts[partPatch+strconv.Itoa(l.patches)] != nil; l.patches++ {
		patch := parts[partPatch+strconv.Itoa(l.patches)]
		if err := in.saved.Replay(in.runtime.Base(), patch, maxMemory); err != nil {
			return err
		}
		l.laterBytes += len(patch)
	}
	l.lineage, l.firstBytes = h.lineage, len(parts[partPatch+"0"])
	l.laterBytes -= l.firstBytes
	in.cells = h.Cells + l.patches - 1
	return nil
}
