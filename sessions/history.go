package sessions

import (
	"context"
	"errors"
	"fmt"

	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

var errNoCall = sandbox.Refuse(sandbox.ReasonRequest, "%w in this session", sandbox.ErrCallNotFound)

// Records returns up to limit records, starting with the one after the given sequence. The
// limit is at most 1,000, which is also what zero means.
func (s *Session) Records(ctx context.Context, after uint64, limit int) ([]sandbox.Record, error) {
	m := s.manager
	row, err := m.store.Get(ctx, s.ID())
	if err != nil {
		return nil, m.refusal(ctx, err)
	}
	m.settled(ctx, row)
	stored, err := m.store.Records(ctx, s.ID(), after, pageSize(limit))
	records := make([]sandbox.Record, len(stored))
	for i := 0; i < len(stored) && err == nil; i++ {
		records[i], err = decodeRecord(stored[i])
	}
	if err != nil {
		return nil, m.refusal(ctx, err)
	}
	return records, nil
}

// Call returns a call and its answer, and waits for one that is queued or running.
func (s *Session) Call(ctx context.Context, requestID string) (sandbox.Request, sandbox.Result, error) {
	if check.ID(requestID) != nil {
		return sandbox.Request{}, sandbox.Result{}, errNoCall
	}
	if c := s.runningCall(requestID); c != nil {
		_, _ = c.await(ctx) // What came of it is in the store.
	}
	return s.stored(func(l *live) (sandbox.Request, sandbox.Result, error) { return l.storedCall(ctx, requestID) })
}

// CallAt is [Session.Call] for a place in the chain.
func (s *Session) CallAt(ctx context.Context, sequence uint64) (sandbox.Request, sandbox.Result, error) {
	return s.stored(func(l *live) (sandbox.Request, sandbox.Result, error) { return l.storedAt(ctx, sequence) })
}

func (s *Session) stored(find func(*live) (sandbox.Request, sandbox.Result, error)) (sandbox.Request, sandbox.Result, error) {
	l, done, err := s.manager.use(s.ID())
	if err != nil {
		return sandbox.Request{}, sandbox.Result{}, err
	}
	defer done()
	return find(l)
}

func (l *live) storedCall(ctx context.Context, requestID string) (sandbox.Request, sandbox.Result, error) {
	m := l.manager
	for {
		sequence, err := m.store.Sequence(context.WithoutCancel(ctx), l.id, requestID)
		if errors.Is(err, store.ErrNotFound) {
			return sandbox.Request{}, sandbox.Result{}, errNoCall
		} else if err != nil {
			return sandbox.Request{}, sandbox.Result{}, m.refusal(ctx, err)
		}
		// A claim may be given up, and its place taken by another call.
		if req, res, err := l.storedAt(ctx, sequence); err == nil && req.ID == requestID || err != nil && !errors.Is(err, sandbox.ErrCallNotFound) {
			return req, res, err
		}
	}
}

// storedAt's other errors are no refusals, since the call may have run.
func (l *live) storedAt(ctx context.Context, sequence uint64) (req sandbox.Request, res sandbox.Result, err error) {
	call, err := l.manager.store.Call(ctx, l.id, sequence)
	if err == nil && call.Record == nil {
		err = l.inTurn(ctx, func(*turn) (err error) {
			call, err = l.manager.store.Call(ctx, l.id, sequence)
			return err
		})
	}
	if errors.Is(err, store.ErrNotFound) {
		return req, res, errNoCall
	}
	if err == nil {
		req, res, err = decodeCall(call)
	}
	if err == nil && record.Verify(&req, &res, l.id) != nil {
		err = store.ErrDamaged
	}
	if refusal, ok := errors.AsType[*sandbox.Refusal](err); ok {
		err = refusal.Err
	}
	if err != nil {
		return sandbox.Request{}, sandbox.Result{}, fmt.Errorf("that call was made, but its answer cannot be read: %w", err)
	}
	return req, res, nil
}
