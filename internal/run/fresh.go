package run

import (
	"context"

	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/result"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Fresh returns a runner that makes each of the caller's calls in a sandbox of its own.
func (d *Dispatcher) Fresh(caller Caller) sandbox.Runner {
	return &fresh{dispatcher: d, caller: caller}
}

// fresh is also the [Scope] of its calls. They share nothing, so there is no turn to wait for.
type fresh struct {
	dispatcher *Dispatcher
	caller     Caller
}

func (f *fresh) Run(ctx context.Context, req sandbox.Request) (sandbox.Result, error) {
	if err := check.Normalize(&req); err != nil {
		return sandbox.Result{}, err
	}
	if req.FilesOnly {
		return sandbox.Result{}, sandbox.Refuse(sandbox.ReasonRequest, "writing files needs a session")
	}
	if req.Rewind != nil {
		return sandbox.Result{}, sandbox.Refuse(sandbox.ReasonRequest, "a rewind needs a session")
	}
	live := result.NewLiveOutput(req.OnOutput)
	defer live.Drain() // This comes last, so that a slow reader holds no sandbox.
	return f.dispatcher.Dispatch(ctx, &req, f, live)
}

func (f *fresh) Enter(context.Context) (Terms, error) { return Terms{Caller: f.caller}, nil }

func (f *fresh) Leave() {}

func (f *fresh) Execute(ctx context.Context, req *sandbox.Request, exec Exec) (sandbox.Result, error) {
	instance, err := f.dispatcher.Start(ctx, sandbox.StartOptions{})
	if err != nil {
		return sandbox.Result{}, err
	}
	defer instance.Close()
	res, err := exec(ctx, instance)
	if err != nil {
		return sandbox.Result{}, err
	}
	res.State = result.State(true, result.Nothing)
	res.Record = record.Seal(req, &res, record.Chain{})
	return res, nil
}
