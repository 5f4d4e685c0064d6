package sessions

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file reads a work directory from the store, with no sandbox. Files are saved with every call, so the
// store is always current. It loads no more than it is asked for.

// listStored returns the regular files, sorted. It leaves out any whose name the API would not accept.
func (t *turn) listStored(ctx context.Context) (files []sandbox.FileInfo, _ error) {
	summaries, err := t.manager.store.Summaries(ctx, t.id, sandbox.PartFile)
	if err != nil {
		return nil, err
	}
	var upgraded map[string][]byte
	for _, name := range slices.Sorted(maps.Keys(summaries)) {
		info, ok := decodeSummary(summaries[name])
		if !ok && upgraded == nil {
			memory := admit.NewLease(ctx)
			defer memory.Release()
			upgraded, err = t.loadFormat1(ctx, memory)
			if err != nil {
				return nil, err
			}
		}
		if !ok {
			info = describePart(name, upgraded[name]).summary
		}
		path, err := check.CleanPath(strings.TrimPrefix(name, sandbox.PartFile))
		if err == nil && info.fileSize >= 0 {
			files = append(files, sandbox.FileInfo{Path: path, Size: info.fileSize})
		}
	}
	return files, nil
}

// readStored is [Session.ReadRange] for a clean path.
func (t *turn) readStored(ctx context.Context, path string, offset, length int64) (sandbox.FileRange, error) {
	memory := admit.NewLease(ctx)
	defer memory.Release()
	entry, err := t.storedFile(ctx, path, memory)
	if errors.Is(err, sandbox.ErrFileNotFound) {
		if composed := check.Composed(path); composed != path {
			entry, err = t.storedFile(ctx, composed, memory)
		}
	}
	if err != nil {
		return sandbox.FileRange{}, err
	}
	sum := entry.SHA256()
	read := sandbox.FileRange{FileSize: entry.Size(), FileSHA256: hex.EncodeToString(sum[:])}
	offset = min(offset, read.FileSize)
	limits := &t.manager.dispatcher.Description.Limits
	if length == 0 {
		length = read.FileSize - offset
	} else {
		length = min(length, read.FileSize-offset, limits.FileBytes)
	}
	if err := check.ReadSize(path, length, limits); err != nil {
		return sandbox.FileRange{}, err
	}
	if err := admit.Reserve(ctx, admit.AnswerCopies*length, admit.BeforeCode); err != nil {
		return sandbox.FileRange{}, err
	}
	read.Content = make([]byte, 0, length)
	if entry.List == nil {
		read.Content = append(read.Content, entry.Data[offset:][:length]...)
		return read, nil
	}
	get := func(ref chunk.Ref) ([]byte, error) { return t.chunks.Get(ctx, ref) }
	read.Content, err = entry.List.AppendRange(read.Content, offset, length, get)
	if err != nil {
		return sandbox.FileRange{}, fmt.Errorf("%q cannot be read: %w", path, err)
	}
	return read, nil
}

// storedFile returns the checked entry of one regular file. It adds what it loads to memory.
func (t *turn) storedFile(ctx context.Context, path string, memory *admit.Lease) (savedfile.Entry, error) {
	name := sandbox.PartFile + path
	reserve := func(bytes int64) error { return memory.Grow(ctx, bytes, admit.BeforeCode) }
	part, err := t.manager.store.Part(store.WithReserve(ctx, reserve), t.id, name)
	if errors.Is(err, store.ErrNotFound) {
		return savedfile.Entry{}, check.FileNotFound(path)
	}
	if err != nil {
		return savedfile.Entry{}, err
	}
	info, ok := decodeSummary(part.Summary)
	if ok && info.sum != partSum(name, part.Value) {
		return savedfile.Entry{}, fmt.Errorf("%q cannot be read: %w", path, store.ErrDamaged)
	}
	if !ok {
		parts, err := t.loadFormat1(ctx, memory)
		if err != nil {
			return savedfile.Entry{}, err
		}
		part.Value = parts[name]
	}
	entry, ok := regularFile(name, part.Value)
	if !ok {
		return savedfile.Entry{}, check.FileNotFound(path)
	}
	return entry, nil
}

// unlessChanged returns [store.ErrStale] in place of damage, if another daemon has changed the session since
// the turn began. What is missing may then just have been replaced.
func (t *turn) unlessChanged(ctx context.Context, err error) error {
	if !errors.Is(err, store.ErrDamaged) {
		return err
	}
	now, getErr := t.manager.store.Get(ctx, t.id)
	if getErr == nil && now.Version != t.row.Version {
		return store.ErrStale
	}
	return cmp.Or(getErr, err)
}
