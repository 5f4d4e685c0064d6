package sessions

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/checkpoint"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file checkpoints a box during a turn, for a provider that can do that. idlecheckpoint.go does so between
// calls. Package checkpoint says how the stored parts show that a checkpoint is current.

// position names a place in a session's chain, for [checkpoint.Mark].
func position(sessionID string, sequence uint64) string {
	return fmt.Sprint(record.NewChain(sessionID).SessionSHA256, ":", sequence)
}

// checkpointer returns the session's sandbox, if it is awake and can be checkpointed.
func (active *activeSession) checkpointer() (checkpoint.Instance, bool) {
	if active.manager.checkpoints == nil || active.instance == nil {
		return nil, false
	}
	return active.instance.(checkpoint.Instance), true
}

// needsCheckpoint reports whether the box may have variables that the store lacks. The caller must hold the turn.
func (active *activeSession) needsCheckpoint() bool {
	_, ok := active.checkpointer()
	return ok && active.hasRun && active.manifest.mark() == nil
}

// checkpoint waits for a slot, and stores the box's present state if the store lacks it.
func (t *turn) checkpoint(ctx context.Context) error {
	if !t.needsCheckpoint() {
		return nil
	}
	slot, err := t.manager.checkpointing.Acquire(ctx, t.share)
	if err != nil {
		return err
	}
	defer slot.Release()
	return t.storeCheckpoint(ctx)
}

// storeCheckpoint is checkpoint for a caller that has a slot.
func (t *turn) storeCheckpoint(ctx context.Context) error {
	if !t.needsCheckpoint() {
		return nil
	}
	t.chunks.quotas = t.manager.quotas.Plus(t.manifest.checkpointBytes())
	defer func() {
		t.chunks.end()
		t.chunks.reset(t)
	}()
	instance, _ := t.checkpointer()
	return instance.Checkpoint(ctx, position(t.id, t.row.Sequence), func(parts map[string][]byte) error {
		if err := t.chunks.flush(ctx); err != nil {
			return err
		}
		row := *t.row
		described := maps.Clone(t.manifest) // If the commit fails, the sandbox goes on with the old one.
		grown := described.apply(&row, parts)
		err := t.write(ctx, store.Change{Session: &row, Parts: described.toStore(parts), Grown: grown})
		if err == nil {
			t.manifest = described
		}
		return err
	})
}

// mayPass reports whether a checkpoint that failed is worth trying again.
func mayPass(err error) bool {
	_, overQuota := errors.AsType[store.QuotaError](err)
	return err != nil && !overQuota && !errors.Is(err, sandbox.ErrSandboxGone) && !isOvertaken(err)
}

// isOvertaken reports whether another daemon has changed or closed the session, and so has no use for this state.
func isOvertaken(err error) bool {
	return errors.Is(err, store.ErrStale) || errors.Is(err, store.ErrNotFound)
}

// checkpointRefusal is for a request that cannot go on without a checkpoint.
func (m *Manager) checkpointRefusal(ctx context.Context, err error) error {
	_, refused := sandbox.NotDispatchedReason(err)
	if !mayPass(err) || refused || ctx.Err() != nil {
		return m.refusal(ctx, err)
	}
	m.logCheckpointFailure(err)
	return sandbox.Refuse(sandbox.ReasonEnvironment, "storing the session's variables: %w", err)
}

func (m *Manager) logCheckpointFailure(err error) {
	if err != nil && !isOvertaken(err) {
		m.config.Logger.Warn("a box could not be checkpointed, so its variables may go with it", "error", err)
	}
}

// releaseBox destroys the box, whose state is stored if it ever will be.
func (t *turn) releaseBox(ctx context.Context) {
	t.dropInstance(false)
	row := *t.row
	row.Box = "" // This keeps later daemons from looking for it.
	parts := map[string][]byte{}
	if t.manifest.mark() == nil {
		parts[checkpoint.PartDelta] = nil // With no box, an old checkpoint would only take up quota.
	} else {
		t.manager.config.Logger.DebugContext(ctx, "a session has gone to sleep")
	}
	if !t.savedByOtherProvider() {
		grown := t.manifest.apply(&row, parts)
		_ = t.write(ctx, store.Change{Session: &row, Parts: t.manifest.toStore(parts), Grown: grown}) // Neither is needed.
	}
}

// occupyBox keeps the session's box for a call that is about to be claimed. If the box has been evicted, its state
// is stored now, which could not be done under a claim. Any error is a refusal.
func (t *turn) occupyBox(ctx context.Context) (release func(), err error) {
	instance, ok := t.checkpointer()
	if !ok {
		return func() {}, nil
	}
	release, err = instance.Occupy(ctx)
	if !errors.Is(err, sandbox.ErrSandboxGone) {
		return release, err
	}
	err = t.checkpoint(ctx)
	if mayPass(err) {
		return nil, t.manager.checkpointRefusal(ctx, err)
	}
	t.manager.logCheckpointFailure(err)
	t.releaseBox(ctx)
	return release, nil
}

// canRollBack reports whether the store has all the variables from just before the running call.
func (t *turn) canRollBack() bool {
	return t.manager.traits.rollsBack || (!t.unrestored && t.manager.canCopy(t.manifest.mark()))
}

// canCopy reports whether a fork, or the call after a rollback, would get all the variables on this daemon. The mark
// may be nil.
func (m *Manager) canCopy(mark *checkpoint.Mark) bool {
	return m.checkpoints != nil && mark != nil && mark.Copyable && m.checkpoints.CanRestore(mark.Template)
}
