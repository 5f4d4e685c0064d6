package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
)

// This file writes chunks through stagings, and reads them.

// Stage implements [store.Store]. It writes at most pieceBytes in each transaction, and counts the step in the last.
func (s *Store) Stage(ctx context.Context, row *store.Session, staging *store.Staging, chunks []chunk.Chunk, quotas store.Quotas) error {
	groups := slices.Collect(slices.Chunk(chunks, pieceBytes/chunk.MaxBytes))
	for i, group := range groups {
		if err := s.checkRoom(ctx, ForPiece); err != nil {
			return err
		}
		values := make([][]byte, len(group))
		refs := make([]chunk.Ref, len(group))
		for j, each := range group {
			values[j] = s.pack(each.Data)
			refs[j] = each.Ref
		}
		isLast := i == len(groups)-1
		var h holds
		err := s.write(ctx, func(c *conn) {
			lockSession(c, row.ID)
			if i == 0 {
				checkQuotas(c, row, quotas, false)
			}
			h = holds{store: s, row: row}
			h.writeStaging(c, staging, isLast)
			h.lock(c)
			for j, ref := range refs {
				c.exec("INSERT INTO chunks VALUES ($1, $2, $3, $4) ON CONFLICT (scope, sha256) DO UPDATE SET size = $3, value = $4 WHERE chunks.value <> $4",
					row.Scope(), ref.SHA256[:], ref.Size, values[j])
			}
			by := stagingHolder(staging.Name)
			h.add(c, by, refs)
			if isLast && staging.Only != nil {
				h.add(c, by, staging.Only) // This fails if the staging was deleted between two transactions.
				h.release(c, by, staging.Only)
			}
			h.settle(c)
		})
		if err != nil {
			return err
		}
		h.sweep(ctx)
	}
	if len(groups) > 0 {
		staging.Steps++
	}
	return nil
}

// lockSession keeps a session from being deleted or committed to until the transaction ends.
func lockSession(c *conn, id string) {
	if !c.exec("UPDATE sessions SET version = version WHERE id = $1", id) {
		c.fail(store.ErrNotFound)
	}
}

// writeStaging makes a staging or puts off its end, if it has made the steps that were seen. With
// stepDone it also counts one more.
func (h *holds) writeStaging(c *conn, seen *store.Staging, stepDone bool) {
	id := h.row.ID
	due := seen.Due.UnixMicro()
	if c.exec("INSERT INTO stagings VALUES ($1, $2, 0, $3, $4) ON CONFLICT DO NOTHING", id, seen.Name, due, h.store.pack(nil)) {
		h.grown += store.StagingCharge
	}
	if !c.exec("UPDATE stagings SET due = $4 WHERE session = $1 AND name = $2 AND steps = $3", id, seen.Name, seen.Steps, due) {
		c.fail(store.ErrStale)
	}
	if stepDone {
		c.exec("UPDATE stagings SET steps = steps + 1, progress = $3 WHERE session = $1 AND name = $2", id, seen.Name, h.store.pack(seen.Progress))
	}
}

// Staging implements [store.Store].
func (s *Store) Staging(ctx context.Context, id, name string) (store.Staging, error) {
	staging := store.Staging{Name: name}
	var due int64
	err := s.find(ctx, "SELECT steps, due, progress FROM stagings WHERE session = $1 AND name = $2", []any{id, name}, &staging.Steps, &due, &staging.Progress)
	if err == nil {
		staging.Due = time.UnixMicro(due)
		staging.Progress, err = s.unpack(nil, staging.Progress)
	}
	return staging, err
}

// Unstage implements [store.Store].
func (s *Store) Unstage(ctx context.Context, row *store.Session, name string) error {
	var h holds
	err := s.withReserve(s.write)(ctx, func(c *conn) {
		h = holds{store: s, row: row}
		lockSession(c, row.ID)
		h.unstage(c, name)
		h.settle(c)
	})
	if err == nil {
		h.sweep(ctx)
	}
	return err
}

func (h *holds) unstage(c *conn, name string) {
	if c.exec("DELETE FROM stagings WHERE session = $1 AND name = $2", h.row.ID, name) {
		h.grown -= store.StagingCharge
		h.release(c, stagingHolder(name), nil)
	}
}

// Chunk implements [store.Store].
func (s *Store) Chunk(ctx context.Context, row *store.Session, ref chunk.Ref) ([]byte, error) {
	var value, data []byte
	err := s.find(ctx, "SELECT value FROM chunks WHERE scope = $1 AND sha256 = $2", []any{row.Scope(), ref.SHA256[:]}, &value)
	if errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("%w: a chunk is missing", store.ErrDamaged)
	}
	if err != nil {
		return nil, err
	}
	data, err = s.unpack(make([]byte, 0, ref.Size), value)
	if err != nil || chunk.New(data).Ref != ref {
		return nil, fmt.Errorf("%w: a chunk does not match its hash", store.ErrDamaged)
	}
	return data, nil
}

// collectChunks deletes the stagings that are due, and the orphans that a crash left.
func (s *Store) collectChunks(ctx context.Context) error {
	for {
		// A staging of a session that has just ended is left to [Store.purge].
		var id, name string
		const due = "SELECT session, stagings.name FROM stagings JOIN sessions ON id = session WHERE due <= $1 LIMIT 1"
		err := s.find(ctx, due, []any{time.Now().UnixMicro()}, &id, &name)
		if errors.Is(err, store.ErrNotFound) {
			break
		}
		var row *store.Session
		if err == nil {
			row, err = s.Get(ctx, id)
		}
		if err == nil {
			err = s.Unstage(ctx, row, name)
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	for {
		var scope string
		err := s.find(ctx, "SELECT scope FROM orphans LIMIT 1", nil, &scope)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		if err == nil {
			err = s.deleteOrphans(ctx, scope)
		}
		if err != nil {
			return err
		}
	}
}
