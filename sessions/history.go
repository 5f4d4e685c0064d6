package sessions

import (
	"context"
	"errors"
	"fmt"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file reads a session's past calls and records from the store.

var errNoCall = sandbox.Refuse(sandbox.ReasonRequest, "%w in this session", sandbox.ErrCallNotFound)

// Records returns up to limit records, starting with the one after the given sequence. The
// limit is at most 1,000, which is also what zero means.
func (s *Session) Records(ctx context.Context, after uint64, limit int) ([]sandbox.Record, error) {
	m := s.manager
	row, err := m.store.Get(ctx, s.ID())
	if err != nil {
		return nil, m.refusal(ctx, err)
	}
	m.recoverRow(ctx, row)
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
		_, _ = c.await(ctx) // The answer is read from the store, like any other.
	}
	active, done, err := s.manager.use(s.ID())
	if err != nil {
		return sandbox.Request{}, sandbox.Result{}, err
	}
	defer done()
	return active.storedCall(ctx, requestID)
}

// CallAt is like [Session.Call], for the call at this place in the chain, counted from 1.
func (s *Session) CallAt(ctx context.Context, sequence uint64) (sandbox.Request, sandbox.Result, error) {
	active, done, err := s.manager.use(s.ID())
	if err != nil {
		return sandbox.Request{}, sandbox.Result{}, err
	}
	defer done()
	return active.storedAt(ctx, sequence)
}

// storedCall returns the stored call with this request ID, or errNoCall.
func (active *activeSession) storedCall(ctx context.Context, requestID string) (sandbox.Request, sandbox.Result, error) {
	m := active.manager
	for {
		sequence, err := m.store.Sequence(context.WithoutCancel(ctx), active.id, requestID)
		if errors.Is(err, store.ErrNotFound) {
			return sandbox.Request{}, sandbox.Result{}, errNoCall
		}
		if err != nil {
			return sandbox.Request{}, sandbox.Result{}, m.refusal(ctx, err)
		}
		req, res, err := active.storedAt(ctx, sequence)
		// Between the two reads, a claim may be given up and its place taken by another call. Then look again.
		claimGone := errors.Is(err, sandbox.ErrCallNotFound)
		otherCall := err == nil && req.ID != requestID
		if !claimGone && !otherCall {
			return req, res, err
		}
	}
}

// storedAt returns the verified call at a place in the chain, or errNoCall. No other error is a refusal,
// because the call may have run.
func (active *activeSession) storedAt(ctx context.Context, sequence uint64) (req sandbox.Request, res sandbox.Result, err error) {
	// The code may have run, so this waits for memory as running code does.
	reserve := func(bytes int64) error { return admit.Reserve(ctx, admit.AnswerCopies*bytes, admit.DuringCode) }
	loading := store.WithReserve(ctx, reserve)
	call, err := active.manager.store.Call(loading, active.id, sequence)
	if err == nil && call.Record == nil {
		// This is only a claim. By the time that the turn comes, it has been finished or given up.
		err = active.inTurn(ctx, func(*turn) (err error) {
			call, err = active.manager.store.Call(loading, active.id, sequence)
			return err
		})
	}
	if errors.Is(err, store.ErrNotFound) {
		return req, res, errNoCall
	}
	if err == nil {
		req, res, err = active.loadVerifiedCall(ctx, call)
	}
	if refusal, ok := errors.AsType[*sandbox.Refusal](err); ok {
		err = refusal.Err
	}
	if err != nil {
		return sandbox.Request{}, sandbox.Result{}, fmt.Errorf("that call was made, but its answer cannot be read: %w", err)
	}
	return req, res, nil
}

// loadVerifiedCall is loadCall for a finished call. One that does not match its record is damaged.
func (active *activeSession) loadVerifiedCall(ctx context.Context, call store.Call) (sandbox.Request, sandbox.Result, error) {
	req, res, err := active.loadCall(ctx, call)
	if err == nil && record.Verify(&req, &res, active.id) != nil {
		err = store.ErrDamaged
	}
	return req, res, err
}
