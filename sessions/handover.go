package sessions

import (
	"context"
	"errors"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/wait"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/checkpoint"
)

// This file gets a session's variables out of a box that another daemon has, or had, before its checkpoint.

const (
	// handoverTime is for how long after a call another daemon is expected to store its checkpoint.
	handoverTime = 15 * time.Second
	// maxAdopted bounds the rows that are read in looking for boxes to adopt.
	maxAdopted = 100_000
)

// storedMark reads a session's mark without its other parts. It returns nil if there is none.
func (m *Manager) storedMark(ctx context.Context, id string) (*checkpoint.Mark, error) {
	part, err := m.store.Part(ctx, id, checkpoint.PartMark)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	return checkpoint.DecodeMark(part.Value), nil
}

// onlyInBox reports whether the session is asleep here, and has a box whose state has not been stored.
func (t *turn) onlyInBox(ctx context.Context) (bool, error) {
	if t.manager.checkpoints == nil || t.instance != nil || t.row.Box == "" || t.savedByOtherProvider() {
		return false, nil
	}
	mark, err := t.manager.storedMark(ctx, t.id)
	return mark == nil && err == nil, err
}

// awaitHandover waits for the checkpoint that another daemon is about to store. A box cannot be reached from
// another machine, so without this, calls that take turns among replicas would lose their variables. Any error is
// a refusal.
func (t *turn) awaitHandover(ctx context.Context) error {
	m := t.manager
	for began := time.Now(); m.shared(); {
		pending, err := t.onlyInBox(ctx)
		if err != nil {
			return m.refusal(ctx, err)
		}
		// A checkpoint that has come since the row was read makes the claim stale, and the call starts again.
		overdue := time.Since(t.row.LastUsed) > handoverTime || time.Since(began) > handoverTime
		if !pending || overdue || m.checkpoints.CanAttach(t.row.Box) {
			return nil
		}
		if !wait.For(ctx, slowestPoll/4) {
			return check.Canceled(ctx)
		}
		if err := t.refresh(ctx); err != nil {
			return m.refusal(ctx, err)
		}
	}
	return nil
}

// storeVariables makes the stored state have the session's variables, if any box still has them.
func (t *turn) storeVariables(ctx context.Context) error {
	pending, err := t.onlyInBox(ctx)
	if err == nil && pending && t.manager.checkpoints.CanAttach(t.row.Box) {
		err = t.wake(ctx)
	}
	if err != nil {
		return err
	}
	return t.checkpoint(ctx)
}

// adoptBoxes checkpoints the boxes that a crash left before their checkpoints. They would otherwise end by
// themselves if no call came for ReleaseAfter.
func (m *Manager) adoptBoxes() error {
	rows, err := m.store.IdleBoxes(m.closing, m.dispatcher.Description.Provider, time.Now(), maxAdopted)
	for _, row := range rows {
		if m.closing.Err() == nil && m.checkpoints.CanAttach(row.Box) {
			err = errors.Join(err, m.handle(row).inTurn(m.closing, func(t *turn) error { return t.storeVariables(m.closing) }))
		}
	}
	return err
}
