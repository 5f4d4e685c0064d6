package sessions

import (
	"context"
	"errors"
	"fmt"

	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/result"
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
	if err := check.Normalize(&req); err != nil {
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
	output := result.NewLiveOutput(req.OnOutput)
	defer output.Drain() // Last, so that a slow reader holds neither the turn nor the answer.
	defer l.finish(mine)
	mine.res, mine.err = l.run(ctx, &req, output, chosen)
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
func (l *live) run(ctx context.Context, req *sandbox.Request, output *result.LiveOutput, maybeRepeated bool) (res sandbox.Result, err error) {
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
		res, err = l.manager.dispatcher.Dispatch(ctx, req, &turn{live: l}, output)
		if _, nothingRan := sandbox.NotDispatchedReason(err); !nothingRan || !errors.Is(err, store.ErrStale) {
			return res, err
		}
		maybeRepeated = true
	}
}

// Interrupt stops the call with this request ID, and reports whether the session has seen it.
func (s *Session) Interrupt(ctx context.Context, requestID string) bool {
	if c := s.runningCall(requestID); c != nil {
		c.cancel(context.Canceled)
		return true
	}
	if check.ID(requestID) != nil {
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
