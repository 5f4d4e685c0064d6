package box

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file sends stored files to a box, a piece at a time.

// restore sends the entries in batches, each folder before its content.
func (in *instance) restore(ctx context.Context, entries map[string]savedfile.Entry, send func([][]byte) error) error {
	batch := &protocol.Batch{Send: send}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if err := in.addEntry(ctx, batch, name, entries[name]); err != nil {
			return err
		}
	}
	return batch.Flush()
}

// addEntry adds an entry's pieces to a batch. There is always at least one.
func (in *instance) addEntry(ctx context.Context, batch *protocol.Batch, name string, e savedfile.Entry) error {
	add := func(data []byte) error {
		return batch.Add(name, savedfile.Entry{Kind: e.Kind, Mode: e.Mode, Modified: e.Modified, Data: data}.Encode())
	}
	first := min(len(e.Data), protocol.PieceBytes)
	if err := add(e.Data[:first]); err != nil {
		return err
	}
	for data := range slices.Chunk(e.Data[first:], protocol.PieceBytes) {
		if err := add(data); err != nil {
			return err
		}
	}
	if e.List == nil {
		return nil
	}
	for _, ref := range e.List.Refs {
		data, err := in.chunks.Get(ctx, ref)
		if err != nil {
			return fmt.Errorf("%.200q cannot be read: %w", name, err)
		}
		if err := add(data); err != nil {
			return err
		}
	}
	return batch.Add(name, e.Encode())
}

// sendUpload brings the call's upload into the box, for the Exec that follows. It returns a refusal if
// the work directory is as it was. After any other error the box is gone.
func (in *instance) sendUpload(ctx context.Context, name string) error {
	entry := savedfile.Entry{Kind: savedfile.Regular, Mode: 0o644, Modified: time.Now(), List: in.chunks.Upload()}
	replace, fits := in.files.roomFor(name, entry.Size())
	if !fits {
		return check.CannotWrite(name, true, in.limits())
	}
	// Once the box has taken a piece, giving up would cost as much as finishing.
	ctx = context.WithoutCancel(ctx)
	var refused, broken error
	begun := false
	batch := &protocol.Batch{Send: func(blobs [][]byte) error {
		broken = in.withSlack(func(ctx context.Context) error {
			m, err := in.conn.roundTrip(ctx, &protocol.Message{Kind: protocol.Upload, Uploading: begun, Replace: replace, Blobs: blobs}, nil)
			if err == nil && m.Kind == protocol.Refused {
				refused = check.CannotWrite(name, m.Problem == protocol.DiskFull, in.limits())
			}
			return err
		})
		begun = true
		return errors.Join(broken, refused)
	}}
	err := in.addEntry(ctx, batch, name, entry)
	if err == nil {
		err = batch.Flush()
	}
	switch {
	case err == nil:
		in.files.hold(entry.List.Refs)
		return nil
	case refused != nil:
		return refused
	case broken != nil || (replace && begun):
		in.destroyBox()
		return err
	}
	return sandbox.Refuse(sandbox.ReasonEnvironment, "the session store: %w", err)
}

// roomFor reports whether a file of this size fits at a path, and whether the one that is there must go first.
func (f *files) roomFor(name string, size int64) (replace, fits bool) {
	// A tmpfs takes whole pages, of a size that the host does not know. The smallest shows what cannot fit, and the
	// largest whether the two files might not fit together.
	const smallestPage = 4 << 10
	rounded := func(bytes int64) int64 { return (bytes + smallestPage - 1) / smallestPage * smallestPage }
	var used int64
	for _, info := range f.index {
		if info.kind == savedfile.Regular {
			used += rounded(info.bytes)
		}
	}
	free := rounded(f.diskBytes) - used
	old := rounded(f.index[name].bytes)
	replace = old > 0 && size+page*int64(len(f.index)+1) > free
	return replace, rounded(size) <= free+old
}
