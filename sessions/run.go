package sessions

import (
	"context"
	"errors"
	"fmt"

	"github.com/plimsoll-sandbox/plimsoll/internal/dispatch"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// maxRecords bounds the memory that one owner's chains take together.
const maxRecords = 500_000

// call is a request ID's claim on a session. It stays once the call has run.
type call struct {
	digest string
	done   chan struct{}
	// cancel is nil once the call is over. The session's lock guards it.
	cancel context.CancelCauseFunc
	// refusal is set before done is closed, if nothing ran.
	refusal error
}

func (c *call) interrupt(cause error) {
	if c.cancel != nil {
		c.cancel(cause)
	}
}

// Run makes a call when its turn comes, and adds its record to the chain. A request
// ID runs at most once: sent again, it gets the first call's answer and no chunks.
func (s *Session) Run(ctx context.Context, req sandbox.Request) (sandbox.Result, error) {
	if err := dispatch.Normalize(&req); err != nil {
		return sandbox.Result{}, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	mine := &call{digest: record.RequestSHA256(&req), done: make(chan struct{}), cancel: cancel}
	if earlier := s.claim(req.ID, mine); earlier != nil {
		return s.await(ctx, earlier, mine.digest)
	}

	relay := dispatch.NewRelay(req.OnOutput)
	defer relay.Drain() // Last, so that a slow reader holds neither the turn nor the answer.
	res, err := s.execute(ctx, &req, relay)

	s.mu.Lock()
	defer s.mu.Unlock()
	mine.cancel, mine.refusal = nil, err
	if err != nil {
		delete(s.calls, req.ID)
	} else if !s.ended {
		s.manager.answers.put(s.name.owner, mine, res)
	}
	close(mine.done)
	return res, err
}

// Interrupt stops the call with this request ID, and reports whether the session
// has seen it.
func (s *Session) Interrupt(requestID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.calls[requestID]
	if c != nil {
		c.interrupt(context.Canceled)
	}
	return c != nil
}

func (s *Session) claim(id string, c *call) (earlier *call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier = s.calls[id]; earlier == nil {
		s.calls[id] = c
	}
	return earlier
}

func (s *Session) await(ctx context.Context, earlier *call, digest string) (sandbox.Result, error) {
	if earlier.digest != digest {
		return sandbox.Result{}, sandbox.Refuse(sandbox.ReasonRequest, "this request ID was already used for a different call")
	}
	select {
	case <-earlier.done:
	case <-ctx.Done():
		return sandbox.Result{}, fmt.Errorf("waiting for the first call with this request ID: %w", ctx.Err())
	}
	if earlier.refusal != nil {
		return sandbox.Result{}, earlier.refusal
	}
	if res, ok := s.manager.answers.get(earlier); ok {
		return res, nil
	}
	return sandbox.Result{}, errors.New("the call with this request ID has run, and its answer is no longer held")
}

// execute returns either a result that is in the chain, or a refusal.
func (s *Session) execute(ctx context.Context, req *sandbox.Request, relay *dispatch.Relay) (sandbox.Result, error) {
	d := s.manager.dispatcher
	if err := dispatch.Check(&d.Description, req); err != nil {
		return sandbox.Result{}, err
	}
	done, err := s.takeTurn(ctx)
	if err != nil {
		return sandbox.Result{}, err
	}
	defer done()
	host, err := s.host(req)
	if err != nil {
		return sandbox.Result{}, err
	}
	chain := s.chain()
	if s.usage.records.Load() >= maxRecords {
		return sandbox.Result{}, sandbox.Refuse(sandbox.ReasonCapacity, "this caller's sessions are at their limit of %d records: close some", maxRecords)
	}
	if admit := s.manager.config.Admit; admit != nil {
		release, err := admit(ctx, s.name.owner)
		if err != nil {
			return sandbox.Result{}, err
		}
		defer release()
	}
	if s.instance == nil {
		if s.instance, err = d.Start(ctx, sandbox.StartOptions{Session: true, Owner: s.name.owner}); err != nil {
			return sandbox.Result{}, err
		}
	}
	res, err := d.Exec(ctx, s.instance, req, relay, host)
	if err != nil {
		return sandbox.Result{}, err
	}
	if !res.State.FilesPersist {
		res.State.StateKept = false
		s.dropInstance()
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		res.State.StateKept, res.State.FilesPersist = false, false
	}
	res.Record = record.Seal(req, &res, chain)
	s.records = append(s.records, res.Record)
	s.usage.records.Add(1)
	return res, nil
}
