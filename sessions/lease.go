package sessions

import (
	"context"
	"errors"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/wait"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
)

// What daemons that share a store do for each other.
const (
	// renewEvery is also how soon an interrupt or a close that came to another daemon is noticed.
	renewEvery = 250 * time.Millisecond
	// The wait for another daemon's call is polled, at first quickly.
	firstPoll, slowestPoll = 2 * time.Millisecond, 100 * time.Millisecond
)

func (m *Manager) shared() bool { return m.store.Lease() > 0 }

// hold renews the claim until release. Its context ends if the call is interrupted through
// another daemon, or if the claim is no longer this one's.
func (t *turn) hold(ctx context.Context) (_ context.Context, release func()) {
	m, row := t.manager, t.row
	if !m.shared() {
		return ctx, func() {}
	}
	holding, release := context.WithCancel(context.WithoutCancel(ctx))
	ctx, interrupt := context.WithCancel(ctx)
	go func() {
		defer interrupt()
		for wait.For(holding, renewEvery) {
			// In an outage the call goes on: the fence keeps it from doing harm.
			if interrupted, err := m.store.Renew(holding, row); interrupted || errors.Is(err, store.ErrStale) {
				interrupt()
			}
		}
	}()
	return ctx, release
}

// stillHeld is the last check before dispatch. Waking can outlast a lease, and so can a freeze.
func (t *turn) stillHeld(ctx context.Context, claimed time.Time) error {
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
		if t.row, err = t.manager.store.Get(ctx, t.id); err != nil || !t.row.Leased {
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
