package sessions

import (
	"context"
	"errors"

	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// maxWaiting bounds the calls that queue for one session's turn.
const maxWaiting = 64

// A turn is the sole use of a session, whose last call has been settled.
type turn struct {
	*live
	row *store.Session
}

func (s *Session) inTurn(ctx context.Context, work func(*turn) error) error {
	l, done, err := s.manager.use(s.ID())
	if err != nil {
		return err
	}
	defer done()
	for {
		// Another daemon got in between. None of these works has changed anything by then.
		if err := l.inTurn(ctx, work); !errors.Is(err, store.ErrStale) {
			return err
		}
	}
}

// inTurn returns work's error, or a refusal.
func (l *live) inTurn(ctx context.Context, work func(*turn) error) error {
	t := &turn{live: l}
	if err := t.begin(ctx); err != nil {
		return err
	}
	defer t.Leave()
	return work(t)
}

// begin waits for the turn, and reads the row. Any error is a refusal, and then the turn is not held.
func (t *turn) begin(ctx context.Context) error {
	if err := t.wait(ctx); err != nil {
		return err
	}
	if err := t.refresh(ctx); err != nil {
		t.Leave()
		return t.manager.refusal(ctx, err)
	}
	return nil
}

func (l *live) wait(ctx context.Context) error {
	m := l.manager
	m.mu.Lock()
	if l.waiting >= maxWaiting {
		m.mu.Unlock()
		return sandbox.Refuse(sandbox.ReasonCapacity, "this session already has %d calls waiting", maxWaiting)
	}
	l.waiting++
	m.mu.Unlock()
	var holding bool
	select {
	case l.turn <- struct{}{}:
		holding = true
	case <-ctx.Done():
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	l.waiting--
	switch {
	case l.stopped != nil && holding:
		<-l.turn
		return l.stopped
	case l.stopped != nil:
		return l.stopped
	case !holding:
		return check.Canceled(ctx)
	}
	return nil
}

// refresh reads the row, and lets go of a sandbox that the store has moved on from.
func (t *turn) refresh(ctx context.Context) (err error) {
	for {
		if err = t.awaitRow(ctx); errors.Is(err, store.ErrNotFound) {
			t.dropInstance(false)
		}
		if err != nil {
			return err
		}
		if t.row.Version != t.version || t.row.Claimed {
			t.dropInstance(true)
		}
		if !t.row.Claimed {
			return nil
		}
		if err := t.settle(ctx); !errors.Is(err, store.ErrStale) {
			return err
		}
	}
}
