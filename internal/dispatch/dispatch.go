// Package dispatch is the one way from a request to a result, for every provider
// and whether embedded or served: check, admit, run, bound the output, record.
package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Admit waits for room to run, or refuses. Release gives the room back.
type Admit func(ctx context.Context) (release func(), err error)

// Unlimited admits everything at once.
func Unlimited(context.Context) (release func(), err error) { return func() {}, nil }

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
	return &sandbox.Provider{Sandbox: sandbox.Sandbox{Runner: New(backend)}, Backend: backend}
}

// Run implements [sandbox.Runner].
func (d *Dispatcher) Run(ctx context.Context, req sandbox.Request) (sandbox.Result, error) {
	return d.RunFresh(ctx, req, Unlimited, NoGrants)
}

// RunFresh makes a call in a sandbox of its own.
func (d *Dispatcher) RunFresh(ctx context.Context, req sandbox.Request, admit Admit, grants Grants) (sandbox.Result, error) {
	if err := Normalize(&req); err != nil {
		return sandbox.Result{}, err
	}
	if req.FilesOnly {
		return sandbox.Result{}, invalid("writing files needs a session")
	}
	if err := Check(&d.Description, &req); err != nil {
		return sandbox.Result{}, err
	}
	host, err := grants(&req, d.Timeout(&req))
	if err != nil {
		return sandbox.Result{}, err
	}
	relay := NewRelay(req.OnOutput)
	defer relay.Drain() // Last, so that a slow reader holds no sandbox.

	release, err := admit(ctx)
	if err != nil {
		return sandbox.Result{}, err
	}
	defer release()
	instance, err := d.Start(ctx, sandbox.StartOptions{})
	if err != nil {
		return sandbox.Result{}, err
	}
	defer instance.Close()
	res, err := d.Exec(ctx, instance, &req, relay, host)
	if err != nil {
		return sandbox.Result{}, err
	}
	res.State = sandbox.State{FreshInterpreter: true}
	res.Record = record.Seal(&req, &res, record.Chain{})
	return res, nil
}

// Start makes a sandbox. Any error is a refusal.
func (d *Dispatcher) Start(ctx context.Context, options sandbox.StartOptions) (sandbox.Instance, error) {
	instance, err := d.Backend.Start(ctx, options)
	if _, refused := sandbox.NotDispatchedReason(err); err != nil && !refused {
		err = sandbox.Refuse(sandbox.ReasonEnvironment, "starting a sandbox: %w", err)
	}
	return instance, err
}

// GaveUp is the refusal of a call whose context ended before it was dispatched.
func GaveUp(ctx context.Context) error {
	return sandbox.Refuse(sandbox.ReasonCapacity, "the call was given up before its turn: %w", context.Cause(ctx))
}

// Exec runs a checked request and returns its result without a record. Any error is
// a refusal: once the sandbox may have changed, a failure is a lost result.
func (d *Dispatcher) Exec(ctx context.Context, instance sandbox.Instance, req *sandbox.Request, relay *Relay, host Host) (sandbox.Result, error) {
	if ctx.Err() != nil {
		return sandbox.Result{}, GaveUp(ctx)
	}
	desc := &d.Description
	stdout := newCapture(sandbox.Stdout, desc.Limits.OutputBytes, relay)
	stderr := newCapture(sandbox.Stderr, desc.Limits.OutputBytes, relay)
	call := sandbox.Call{
		Request: withCleanPaths(req),
		Timeout: d.Timeout(req),
		Stdout:  stdout,
		Stderr:  stderr,
		Host:    host,
	}
	started := time.Now()
	done, err := instance.Exec(ctx, call)
	calls, callsTotal := host.End()
	if _, ok := errors.AsType[*sandbox.Refusal](err); ok && callsTotal == 0 {
		return sandbox.Result{}, err
	}
	if err != nil {
		done = sandbox.Execution{
			Outcome: sandbox.OutcomeLost,
			Error:   &sandbox.GuestError{Name: "Lost", Message: fmt.Sprintf("the sandbox failed, and the code may have run: %v", err)},
			State:   sandbox.State{FreshInterpreter: done.State.FreshInterpreter},
		}
	}
	res := sandbox.Result{
		RequestID:  req.ID,
		Provider:   desc.Provider,
		Isolation:  desc.Isolation,
		Evidence:   desc.Evidence,
		Stdout:     stdout.output(),
		Stderr:     stderr.output(),
		Calls:      calls,
		CallsTotal: callsTotal,
		Streamed:   relay.streamed(),
		Started:    started.Truncate(time.Microsecond),
		Duration:   time.Since(started).Truncate(time.Microsecond),
	}
	res.Evidence.Digest = cmp.Or(done.Digest, desc.Evidence.Digest)
	fill(&res, done, call.Timeout, &desc.Limits)
	return res, nil
}

// withCleanPaths leaves req as it was sent, since that is what the record covers.
func withCleanPaths(req *sandbox.Request) *sandbox.Request {
	if len(req.Files) == 0 {
		return req
	}
	clean := *req
	clean.Files = slices.Clone(req.Files)
	for i := range clean.Files {
		clean.Files[i].Path = path.Clean(clean.Files[i].Path)
	}
	return &clean
}
