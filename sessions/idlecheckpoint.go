package sessions

import (
	"context"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
)

// This file checkpoints a box that no request is using: soon after a call, before it sleeps, and at shutdown.

const (
	// checkpointDelay is how long a session is idle before its box is checkpointed. Calls that follow each other
	// more closely pay for no checkpoint between them.
	checkpointDelay = time.Second
	// checkpointTime bounds a checkpoint that no call is waiting for, with its wait for others.
	checkpointTime = 5 * time.Minute
	// A session that cannot be checkpointed stays awake for sleepAttempts tries, which are sleepRetry apart.
	sleepAttempts = 10
	sleepRetry    = 10 * time.Second
)

// takeIdleTurnAndSlot is [activeSession.takeIdleTurn] for a checkpoint. The slot comes first, so that a call to
// this session never waits behind the checkpoints of others.
func (active *activeSession) takeIdleTurnAndSlot() (release func(), ok bool) {
	m := active.manager
	m.mu.Lock()
	share := active.share
	m.mu.Unlock()
	slot, err := m.checkpointing.Acquire(m.closing, share)
	if err != nil {
		return nil, false
	}
	if !active.takeIdleTurn() {
		slot.Release()
		return nil, false
	}
	return slot.Release, true
}

// betweenCalls does work on an awake session for which no request has read the row. The caller must hold the turn.
// Unlike a request, it does not wait for another daemon's call, which leaves the sandbox out of date anyway.
func (active *activeSession) betweenCalls(work func(context.Context, *turn) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), checkpointTime)
	defer cancel()
	row, err := active.manager.store.Get(ctx, active.id)
	if err == nil && (row.Claimed || row.Version != active.version) {
		err = store.ErrStale
	}
	if err == nil {
		t := &turn{activeSession: active, row: row}
		t.chunks.reset(t)
		defer t.chunks.end()
		err = work(ctx, t)
	}
	active.manager.logCheckpointFailure(err)
	return err
}

// scheduleCheckpoint has the box checkpointed after a delay, if it is still idle then. It needs the manager's lock.
func (active *activeSession) scheduleCheckpoint(delay time.Duration) {
	if active.checkpointTimer != nil {
		active.checkpointTimer.Stop()
	}
	active.checkpointTimer = time.AfterFunc(delay, func() { active.checkpointIfIdle(4 * max(delay, checkpointDelay)) })
}

// checkpointIfIdle schedules another attempt if this one fails. So does any request that it gives way to.
func (active *activeSession) checkpointIfIdle(retryAfter time.Duration) {
	if active.checkpointQueued.Swap(true) {
		return
	}
	release, ok := active.takeIdleTurnAndSlot()
	active.checkpointQueued.Store(false)
	if !ok {
		return
	}
	var err error
	if active.needsCheckpoint() {
		err = active.betweenCalls(func(ctx context.Context, t *turn) error { return t.storeCheckpoint(ctx) })
	}
	release()

	// This was no use of the session, so unlike removeUser it does not put off its sleep.
	m := active.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	<-active.turn
	active.users--
	if active.users > 0 {
		return
	}
	active.startIdling()
	if mayPass(err) {
		active.scheduleCheckpoint(retryAfter)
	}
}

// checkpointAndSleep is [activeSession.sleepIfIdle] for a box that has checkpoints.
func (active *activeSession) checkpointAndSleep(attemptsLeft int) bool {
	release, ok := active.takeIdleTurnAndSlot()
	if !ok {
		return false
	}
	err := active.betweenCalls(func(ctx context.Context, t *turn) error {
		err := t.storeCheckpoint(ctx)
		if !mayPass(err) || attemptsLeft == 0 {
			t.releaseBox(ctx)
		}
		return err
	})
	release()
	sleeps := !mayPass(err) || attemptsLeft == 0
	if sleeps {
		active.dropInstance(false)
	} else {
		time.AfterFunc(sleepRetry, func() { active.checkpointAndSleep(attemptsLeft - 1) })
	}
	<-active.turn
	active.removeUser()
	return sleeps
}
