package sessions

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/dispatch"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// call is a request ID that is queued or running in this process.
type call struct {
	req    *sandbox.Request
	cancel context.CancelCauseFunc
	// res and err are set before done is closed.
	done chan struct{}
	res  sandbox.Result
	err  error
}

var errOtherCall = sandbox.Refuse(sandbox.ReasonRequest, "this request ID was already used for a different call")

// Run makes a call when its turn comes, and returns once its record, its answer and what it
// changed are stored. A request ID runs at most once: sent again, it gets the first call's
// answer and no chunks.
func (s *Session) Run(ctx context.Context, req sandbox.Request) (sandbox.Result, error) {
	// A refusal says that this request ID never ran, which only the store can tell of one that the caller chose.
	chosen := req.ID != ""
	if err := dispatch.Normalize(&req); err != nil {
		return sandbox.Result{}, err
	}
	if req.Trial != nil {
		return sandbox.Result{}, sandbox.Refuse(sandbox.ReasonRequest, "a trial always gets a fresh sandbox: send it outside any session")
	}
	l, done, err := s.manager.use(s.ID())
	if err != nil {
		return sandbox.Result{}, err
	}
	defer done()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	mine := &call{req: &req, cancel: cancel, done: make(chan struct{})}
	if earlier := l.enter(mine); earlier != nil {
		if record.RequestSHA256(earlier.req) != record.RequestSHA256(&req) {
			return sandbox.Result{}, errOtherCall
		}
		return earlier.await(ctx)
	}
	relay := dispatch.NewRelay(req.OnOutput)
	defer relay.Drain() // Last, so that a slow reader holds neither the turn nor the answer.
	defer l.finish(mine)
	mine.res, mine.err = l.run(ctx, &req, relay, chosen)
	return mine.res, mine.err
}

func (l *live) enter(c *call) (earlier *call) {
	l.manager.mu.Lock()
	defer l.manager.mu.Unlock()
	if earlier = l.running[c.req.ID]; earlier == nil {
		l.running[c.req.ID] = c
	}
	return earlier
}

func (l *live) finish(c *call) {
	l.manager.mu.Lock()
	defer l.manager.mu.Unlock()
	delete(l.running, c.req.ID)
	close(c.done)
}

func (c *call) await(ctx context.Context) (sandbox.Result, error) {
	select {
	case <-c.done:
		return c.res, c.err
	case <-ctx.Done():
		return sandbox.Result{}, fmt.Errorf("waiting for the first call with this request ID: %w", ctx.Err())
	}
}

// run looks for the stored answer before anything that could refuse the call.
func (l *live) run(ctx context.Context, req *sandbox.Request, relay *dispatch.Relay, maybeRepeated bool) (res sandbox.Result, err error) {
	for {
		if maybeRepeated {
			first, res, err := l.storedCall(ctx, req.ID)
			if err == nil && record.RequestSHA256(&first) != record.RequestSHA256(req) {
				return sandbox.Result{}, errOtherCall
			}
			if !errors.Is(err, sandbox.ErrCallNotFound) {
				return res, err
			}
		}
		if err := dispatch.Check(&l.manager.dispatcher.Description, req); err != nil {
			return sandbox.Result{}, err
		}
		err = l.inTurn(ctx, func(t *turn) (err error) {
			res, err = t.run(ctx, req, relay)
			return err
		})
		if _, nothingRan := sandbox.NotDispatchedReason(err); !nothingRan || !errors.Is(err, store.ErrStale) {
			return res, err
		}
		maybeRepeated = true
	}
}

func (t *turn) run(ctx context.Context, req *sandbox.Request, relay *dispatch.Relay) (res sandbox.Result, err error) {
	m := t.manager
	if err := dispatch.CheckFloor(&m.dispatcher.Description, t.row.MinimumIsolation); err != nil {
		return res, err
	}
	if _, err := t.host(ctx, req); err != nil {
		return res, err
	}
	release, err := t.admit(ctx)
	if err != nil {
		return res, err
	}
	defer release()
	return t.execute(ctx, req, relay)
}

// admit comes before running code, and before loading a session's state, which takes as much memory.
func (t *turn) admit(ctx context.Context) (release func(), err error) {
	if admit := t.manager.config.Admit; admit != nil {
		return admit(ctx, t.row.Owner)
	}
	return dispatch.Unlimited(ctx)
}

// execute is the order that makes a call durable and at most once: claim, wake, run, save, commit.
// Waking may take a box from another daemon, so it too needs the claim.
func (t *turn) execute(ctx context.Context, req *sandbox.Request, relay *dispatch.Relay) (res sandbox.Result, _ error) {
	m := t.manager
	claim := store.Call{Sequence: t.row.Sequence + 1, RequestID: req.ID, Request: encodeRequest(req), Answer: encodeAnswer(t.lostAnswer(req))}
	claimed := time.Now()
	if err := m.store.Claim(ctx, t.row, claim, m.quotas); err != nil {
		return sandbox.Result{}, m.refusal(ctx, err)
	}
	ctx, release := t.hold(ctx)
	defer release()
	err := t.withInstance(ctx, func() error {
		if err := t.stillHeld(ctx, claimed); err != nil {
			return err
		}
		host, err := t.host(ctx, req)
		if err == nil {
			res, err = m.dispatcher.Exec(ctx, t.instance, req, relay, host)
		}
		return err
	})
	ctx = context.WithoutCancel(ctx) // What has run must be recorded.
	if err != nil {
		_ = m.store.Unclaim(ctx, t.row) // If this fails, the next turn records the call as lost.
		return sandbox.Result{}, err
	}
	if err := t.conclude(ctx, req, &res, len(claim.Request)); err != nil {
		return sandbox.Result{}, err
	}
	return res, nil
}

// Interrupt stops the call with this request ID, and reports whether the session has seen it.
func (s *Session) Interrupt(ctx context.Context, requestID string) bool {
	if c := s.runningCall(requestID); c != nil {
		c.cancel(context.Canceled)
		return true
	}
	if dispatch.CheckID(requestID) != nil {
		return false
	}
	sequence, err := s.manager.store.Sequence(ctx, s.ID(), requestID)
	if err == nil && sequence > s.opened.Sequence {
		return s.manager.shared() && s.manager.store.Interrupt(ctx, s.ID(), requestID) == nil
	}
	return err == nil
}

func (s *Session) runningCall(requestID string) *call {
	s.manager.mu.Lock()
	defer s.manager.mu.Unlock()
	if l := s.manager.awake[s.ID()]; l != nil {
		return l.running[requestID]
	}
	return nil
}
