package sessions

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/checkpoint"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file decides when a box is checkpointed, for a provider that can do that. Package checkpoint says how the
// stored parts show that a checkpoint is current.

const (
	// checkpointDelay is how long a session is idle before its box is checkpointed. Calls that follow each other
	// more closely pay for no checkpoint between them.
	checkpointDelay = time.Second
	// checkpointTime bounds a checkpoint that no call is waiting for, with its wait for others.
	checkpointTime = 5 * time.Minute
)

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

// needsCheckpoint reports whether the box has variables that the store lacks. A box that has made no call since
// its session lost its last one has none. The caller must hold the turn.
func (active *activeSession) needsCheckpoint() bool {
	_, ok := active.checkpointer()
	return ok && active.hasRun && active.manifest.mark() == nil
}

// checkpoint stores the box's present state, if the store lacks it.
func (t *turn) checkpoint(ctx context.Context) error {
	if !t.needsCheckpoint() {
		return nil
	}
	m := t.manager
	slot, err := m.checkpointing.Acquire(ctx, admit.SessionShare(t.row.Owner, t.row.User, t.id))
	if err != nil {
		return err
	}
	defer slot.Release()
	t.chunks.quotas = m.quotas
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

// checkpointOrLog is checkpoint for a caller that goes on either way. It reports whether that succeeded.
func (t *turn) checkpointOrLog(ctx context.Context) bool {
	err := t.checkpoint(ctx)
	// Another daemon that has changed or closed the session has no use for this state.
	if err != nil && !errors.Is(err, store.ErrStale) && !errors.Is(err, store.ErrNotFound) {
		t.manager.config.Logger.WarnContext(ctx, "a box could not be checkpointed, so its variables will go with it", "error", err)
	}
	return err == nil
}

// betweenCalls does work on an awake session for which no request has read the row. The caller must hold the turn.
// Unlike a request, it does not wait for another daemon's call: that leaves the sandbox out of date, so the work is
// skipped.
func (active *activeSession) betweenCalls(work func(context.Context, *turn)) {
	ctx, cancel := context.WithTimeout(context.Background(), checkpointTime)
	defer cancel()
	row, err := active.manager.store.Get(ctx, active.id)
	if err != nil || row.Claimed || row.Version != active.version {
		return
	}
	t := &turn{activeSession: active, row: row}
	t.chunks.reset(t)
	defer t.chunks.end()
	work(ctx, t)
}

// scheduleCheckpoint has the box checkpointed after a delay, if it is still idle then. It needs the manager's lock.
func (active *activeSession) scheduleCheckpoint(delay time.Duration) {
	if active.checkpointTimer != nil {
		active.checkpointTimer.Stop()
	}
	active.checkpointTimer = time.AfterFunc(delay, func() {
		if !active.takeIdleTurn() {
			return // Whoever is using the session schedules another.
		}
		if active.needsCheckpoint() {
			active.betweenCalls(func(ctx context.Context, t *turn) { t.checkpointOrLog(ctx) })
		}
		active.leaveAfterCheckpoint(delay)
	})
}

// leaveAfterCheckpoint ends the turn of a checkpoint in the background. That was no use of the session, so it does
// not put off its sleep.
func (active *activeSession) leaveAfterCheckpoint(delay time.Duration) {
	failed := active.needsCheckpoint()
	m := active.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	<-active.turn
	active.users--
	if active.users > 0 {
		return
	}
	active.startIdling()
	if failed && active.awake {
		active.scheduleCheckpoint(4 * max(delay, checkpointDelay))
	}
}

// putToSleep stores the box's state, and destroys the box.
func (t *turn) putToSleep(ctx context.Context) {
	if t.checkpointOrLog(ctx) {
		t.manager.config.Logger.DebugContext(ctx, "a session has gone to sleep")
	}
	t.dropInstance(false)
	if t.row.Box != "" {
		// This keeps later daemons from looking for the box. If it fails, they find none.
		row := *t.row
		row.Box = ""
		_ = t.write(ctx, store.Change{Session: &row})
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
	// A caller that gives up must not cost the session its variables.
	saving, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkpointTime)
	defer cancel()
	t.putToSleep(saving)
	return release, nil
}

// canRollBack reports whether the store has all the variables from just before the running call.
func (t *turn) canRollBack() bool {
	if t.manager.traits.rollsBack {
		return true
	}
	return t.manager.checkpoints != nil && !t.unrestored && t.manifest.hasCopyableCheckpoint()
}
