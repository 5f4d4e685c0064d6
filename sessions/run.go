package sessions

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/result"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file makes sure that a request ID runs at most once. scope.go has the steps of the call itself.

// A call is a request that is queued or running in this process.
type call struct {
	req    *sandbox.Request
	cancel context.CancelCauseFunc
	// arrived orders the calls that wait. claimed is set once this one has the next place in the chain.
	arrived time.Time
	claimed atomic.Bool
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
	// An ID that the caller chose may be a retry, so it must be looked up before the call is refused.
	maybeRepeated := req.ID != ""
	if err := check.Normalize(&req); err != nil {
		return sandbox.Result{}, err
	}
	if req.Trial != nil {
		return sandbox.Result{}, sandbox.Refuse(sandbox.ReasonRequest, "a trial always gets a fresh sandbox: send it outside any session")
	}
	active, done, err := s.manager.use(s.ID())
	if err != nil {
		return sandbox.Result{}, err
	}
	defer done()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	mine := &call{req: &req, cancel: cancel, arrived: time.Now(), done: make(chan struct{})}
	if earlier := active.addCall(mine); earlier != nil {
		if record.RequestSHA256(earlier.req) != record.RequestSHA256(&req) {
			return sandbox.Result{}, errOtherCall
		}
		return earlier.share(ctx)
	}
	output := result.NewLiveOutput(req.OnOutput)
	defer output.Drain() // This comes last, so that a slow reader holds neither the turn nor the answer.
	defer active.finishCall(mine)
	mine.res, mine.err = active.run(ctx, mine, output, maybeRepeated)
	return mine.res, mine.err
}

// addCall registers c, unless a call with its request ID is already in progress. Then it returns that
// call.
func (active *activeSession) addCall(c *call) (earlier *call) {
	active.manager.mu.Lock()
	defer active.manager.mu.Unlock()
	earlier = active.running[c.req.ID]
	if earlier == nil {
		active.running[c.req.ID] = c
	}
	return earlier
}

// finishCall gives c's answer to any repeats that are waiting for it.
func (active *activeSession) finishCall(c *call) {
	active.manager.mu.Lock()
	defer active.manager.mu.Unlock()
	delete(active.running, c.req.ID)
	active.lastCall = time.Now()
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

// share is await for a repeat that will send the answer too, which takes memory of its own.
func (c *call) share(ctx context.Context) (sandbox.Result, error) {
	res, err := c.await(ctx)
	if err != nil {
		return res, err
	}
	bytes := int64(proto.Size(protoconv.EncodeResult(&res)))
	if admit.Reserve(ctx, admit.AnswerCopies*bytes, admit.DuringCode) != nil {
		return sandbox.Result{}, errors.New("that call was made, but there is no memory for its answer just now")
	}
	return res, nil
}

// run returns the stored answer of a repeated request, and dispatches any other. The look-up comes before
// anything that could refuse the call, because a refusal promises that this request ID never ran.
func (active *activeSession) run(ctx context.Context, c *call, output *result.LiveOutput, maybeRepeated bool) (res sandbox.Result, err error) {
	req := c.req
	for {
		if maybeRepeated {
			first, res, err := active.storedCall(ctx, req.ID)
			if err == nil && record.RequestSHA256(&first) != record.RequestSHA256(req) {
				return sandbox.Result{}, errOtherCall
			}
			if !errors.Is(err, sandbox.ErrCallNotFound) {
				return res, err
			}
		}
		res, err = active.manager.dispatcher.Dispatch(ctx, req, &turn{activeSession: active, call: c}, output)
		if _, nothingRan := sandbox.NotDispatchedReason(err); !nothingRan || !errors.Is(err, store.ErrStale) {
			return res, err
		}
		// Another daemon changed the session first, perhaps with this very request.
		maybeRepeated = true
		c.claimed.Store(false)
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
		// The call is newer than this handle, so another daemon may still be running it.
		return s.manager.shared() && s.manager.store.Interrupt(ctx, s.ID(), requestID) == nil
	}
	return err == nil
}

func (s *Session) runningCall(requestID string) *call {
	s.manager.mu.Lock()
	defer s.manager.mu.Unlock()
	if active := s.manager.active[s.ID()]; active != nil {
		return active.running[requestID]
	}
	return nil
}
