package sessions

import (
	"context"
	"errors"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/wait"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
)

// This file is for daemons that share a store. Each holds a lease on its claims, so that the others can
// tell a call in progress from one whose daemon has died.

const (
	// renewEvery is how often a lease is renewed. A renewal is also how a daemon learns of an interrupt or
	// a close that was sent to another.
	renewEvery = 250 * time.Millisecond
	// A daemon polls for the end of another's call, at intervals that double from firstPoll to slowestPoll.
	firstPoll   = 2 * time.Millisecond
	slowestPoll = 100 * time.Millisecond
)

// shared reports whether other daemons may be using the store.
func (m *Manager) shared() bool { return m.store.Lease() > 0 }

// keepLease renews the claim's lease until release is called. The context that it returns ends if the call
// is interrupted through another daemon, or if this daemon has lost the claim.
func (t *turn) keepLease(ctx context.Context) (_ context.Context, release func()) {
	m := t.manager
	row := t.row
	if !m.shared() {
		return ctx, func() {}
	}
	holding, release := context.WithCancel(context.WithoutCancel(ctx))
	ctx, interrupt := context.WithCancel(ctx)
	go func() {
		defer interrupt()
		for wait.For(holding, renewEvery) {
			// If the store is unreachable, the call goes on. Should the lease run out meanwhile, the store's
			// fence rejects this daemon's writes.
			interrupted, err := m.store.Renew(holding, row)
			if interrupted || errors.Is(err, store.ErrStale) {
				interrupt()
			}
		}
	}()
	return ctx, release
}

// confirmLease refuses if this daemon has lost its claim. It is the last check before the code runs,
// because waking a sandbox, or a pause of this process, can outlast a lease. A recent claim needs no
// check.
func (t *turn) confirmLease(ctx context.Context, claimed time.Time) error {
	m := t.manager
	if !m.shared() || time.Since(claimed) < m.store.Lease()/4 {
		return nil
	}
	_, err := m.store.Renew(context.WithoutCancel(ctx), t.row)
	return m.refusal(ctx, err)
}

// awaitRow reads the row once no other daemon is making a call in the session.
func (t *turn) awaitRow(ctx context.Context) (err error) {
	for interval := firstPoll; ; interval = min(2*interval, slowestPoll) {
		t.row, err = t.manager.store.Get(ctx, t.id)
		if err != nil || !t.row.Leased {
			return err
		}
		if !wait.For(ctx, interval) {
			return check.Canceled(ctx)
		}
		if t.manager.closing.Err() != nil {
			return errClosing
		}
	}
}
