// Package run is the one way from a request to a result. Every call goes through
// [Dispatcher.Dispatch]: on any provider, in a session or not, and whether embedded or served.
package run

import (
	"context"
	"errors"
	"fmt"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/result"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A Dispatcher runs requests on one backend.
type Dispatcher struct {
	Backend     sandbox.Backend
	Description sandbox.Description
}

// New returns the dispatcher for a backend.
func New(backend sandbox.Backend) *Dispatcher {
	return &Dispatcher{Backend: backend, Description: backend.Describe()}
}

// NewProvider returns a backend as the provider that programs embed.
func NewProvider(backend sandbox.Backend) *sandbox.Provider {
	return &sandbox.Provider{Sandbox: sandbox.Sandbox{Runner: New(backend).Fresh(Caller{})}, Backend: backend}
}

// Dispatch makes a call in a scope. The request must have passed [check.Normalize].
//
// The order is a promise. All that can refuse the call comes before its code, and what is cheap
// comes before any wait. A call waits for its session before it takes a slot, so that a busy
// session does not keep slots from others.
func (d *Dispatcher) Dispatch(ctx context.Context, req *sandbox.Request, scope Scope, live *result.LiveOutput) (sandbox.Result, error) {
	desc := &d.Description
	if err := check.Request(desc, req); err != nil {
		return sandbox.Result{}, err
	}

	terms, err := scope.Enter(ctx)
	if err != nil {
		return sandbox.Result{}, err
	}
	defer scope.Leave()
	if err := check.Floor(desc, terms.Floor); err != nil {
		return sandbox.Result{}, err
	}
	leg, err := terms.planLeg(ctx, req, &desc.Limits)
	if err == nil {
		err = terms.checkGrants(req, leg.grants)
	}
	if err != nil {
		return sandbox.Result{}, err
	}

	release, err := terms.Caller.Acquire(ctx)
	if err != nil {
		return sandbox.Result{}, err
	}
	defer release()

	return scope.Execute(ctx, req, func(ctx context.Context, instance sandbox.Instance) (sandbox.Result, error) {
		return d.exec(ctx, instance, req, &terms, &leg, live)
	})
}

// Start makes a sandbox. Any error is a refusal.
func (d *Dispatcher) Start(ctx context.Context, options sandbox.StartOptions) (sandbox.Instance, error) {
	return started(d.Backend.Start(ctx, options))
}

// StartChunked is Start for a backend that is a [savedfile.ChunkedBackend].
func (d *Dispatcher) StartChunked(ctx context.Context, options sandbox.StartOptions, chunks savedfile.Chunks) (sandbox.Instance, error) {
	return started(d.Backend.(savedfile.ChunkedBackend).StartChunked(ctx, options, chunks))
}

func started(instance sandbox.Instance, err error) (sandbox.Instance, error) {
	_, refused := sandbox.NotDispatchedReason(err)
	if err != nil && !refused {
		err = sandbox.Refuse(sandbox.ReasonEnvironment, "starting a sandbox: %w", err)
	}
	return instance, err
}

// exec is the [Exec] of every call.
func (d *Dispatcher) exec(ctx context.Context, instance sandbox.Instance, req *sandbox.Request, terms *Terms, leg *leg, live *result.LiveOutput) (sandbox.Result, error) {
	if ctx.Err() != nil {
		return sandbox.Result{}, check.Canceled(ctx)
	}
	// The grants begin only now, so one that was withdrawn while the call waited is refused.
	host, err := terms.beginGrants(ctx, req, leg, d.Description.Limits.DiskBytes)
	if err != nil {
		return sandbox.Result{}, err
	}

	builder := result.NewBuilder(&d.Description, req.ID, leg.wholeTimeout(), live)
	output := &outputMemory{ctx: ctx, limit: 2 * d.Description.Limits.OutputBytes}
	ticket := admit.TicketOf(ctx)
	ticket.BeginCode()
	waitedBefore := ticket.Waited()
	done, err := instance.Exec(ctx, sandbox.Call{
		Request:  withoutCredentials(check.ResolvePaths(req, terms.hasFile)),
		Timeout:  leg.timeout,
		Stdout:   countedWriter{builder.Stdout(), output},
		Stderr:   countedWriter{builder.Stderr(), output},
		Host:     host,
		Sequence: terms.sequence(),
		Pausing:  leg.pausing,
	})
	calls, callsTotal := host.End()

	// An API call proves that code ran, whatever the sandbox says.
	_, refused := errors.AsType[*sandbox.Refusal](err)
	if refused && callsTotal == 0 {
		return sandbox.Result{}, err
	}
	if err != nil {
		done = sandbox.Execution{
			Outcome: sandbox.OutcomeLost,
			Error: &sandbox.GuestError{
				Name:    "Lost",
				Message: fmt.Sprintf("the sandbox failed, and the code may have run: %v", err),
			},
			State: result.State(done.State.FreshInterpreter, result.Nothing),
		}
	}
	res := builder.Finish(done)
	res.Calls = calls
	res.CallsTotal = callsTotal
	if res.Outcome == sandbox.OutcomePaused {
		ran := max(res.Duration-(ticket.Waited()-waitedBefore), 0)
		var pause *Pause
		pause, res.Pending = leg.pause(terms.sequence(), done.Waiting, ran, host.Spent())
		terms.Session.Paused(pause)
		// If no room comes, the calls are kept all the same: they are bounded, and the code has already run.
		_ = admit.Reserve(ctx, admit.AnswerCopies*pendingBytes(res.Pending), admit.DuringCode)
	}
	return res, nil
}

// withoutCredentials returns a request as a backend may see it. Only the broker needs the credentials.
func withoutCredentials(req *sandbox.Request) *sandbox.Request {
	if req.Credentials == nil {
		return req
	}
	bare := *req
	bare.Credentials = nil
	return &bare
}
