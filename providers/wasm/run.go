package wasm

import (
	"context"
	"errors"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/hostcall"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/result"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm/internal/memfs"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm/internal/yield"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	// grace is how long the interpreter has to unwind before it is abandoned.
	grace = 25 * time.Millisecond
	// slice is how long code runs before other goroutines get a turn.
	slice = time.Millisecond
)

// The operations of guest/wasm/main.js.
const (
	opStart quickjs.Value = quickjs.OpMakeError + 1 + iota
	opStep
	opFail
	opReset
	opDeliver
	opPlay
)

var errAbandoned = errors.New("the interpreter did not unwind")

// A cellRun is one cell in progress.
type cellRun struct {
	world
	ctx      context.Context
	vm       *quickjs.VM
	call     sandbox.Call
	limits   *sandbox.Limits
	line     *yield.Line
	files    *memfs.FS
	displays result.Displays
	// calls is nil until the cell makes one.
	calls *hostcall.Calls
	// trial is set if the cell is a controller.
	trial *trial

	deadline, nextYield time.Time
	// done has an outcome from the moment that the cell's fate is known. The code is
	// then interrupted, and has until abandonAt to stop.
	done      sandbox.Execution
	abandonAt time.Time
	// quiet is set while our own clean-up runs, which must not be interrupted.
	quiet bool
}

// execute reports whether the interpreter is intact. If not, it must be discarded.
func (r *cellRun) execute(script, filename string) (_ sandbox.Execution, intact bool) {
	r.line.Enter()
	defer r.line.Leave()
	r.nextYield = time.Now().Add(slice)
	err := r.vm.Do(r, func() error {
		r.vm.Seed(r.seed()) // At every call, so that no two copies of a state share a sequence.
		r.evaluate(script, filename)
		r.clean()
		return nil
	})
	if r.calls != nil {
		r.calls.Close()
	}
	switch {
	case err == nil:
		return r.done, true
	case errors.Is(err, errAbandoned):
	case errors.Is(err, quickjs.ErrOutOfMemory):
		r.done = sandbox.Execution{Outcome: sandbox.OutcomeOutOfMemory}
	case errors.Is(err, quickjs.ErrStackOverflow):
		r.done = failure("RangeError", "Maximum call stack size exceeded")
	default:
		r.done = failure("InternalError", "the engine stopped: "+err.Error())
	}
	return r.done, false
}

func failure(name, message string) sandbox.Execution {
	return sandbox.Execution{Outcome: sandbox.OutcomeError, Error: &sandbox.GuestError{Name: name, Message: message}}
}

// evaluate is the event loop. It returns once the cell has an outcome.
func (r *cellRun) evaluate(script, filename string) {
	if cell := r.vm.Eval(script, filename, 1, 0); !r.threw(cell) {
		r.threw(r.start(cell))
	}
	for !r.over() {
		if ran, threw := r.vm.RunJob(); threw {
			r.fail(r.vm.Exception())
		} else if ran {
			continue
		} else if reason, ok := r.vm.TakeRejection(); ok {
			r.fail(reason)
		} else if wait := r.vm.Enter(opStep); !r.threw(wait) && !r.over() {
			r.sleep(wait.Number())
		}
	}
}

func (r *cellRun) start(cell quickjs.Value) quickjs.Value {
	if t := r.trial; t != nil {
		return r.vm.Enter(opPlay, cell, r.vm.NewValue(t.simulator.Observation), r.vm.NewValue(len(t.simulator.Action)))
	}
	return r.vm.Enter(opStart, cell)
}

func (r *cellRun) threw(v quickjs.Value) bool {
	if v.IsException() {
		r.fail(r.vm.Exception())
	}
	return v.IsException()
}

func (r *cellRun) fail(thrown quickjs.Value) {
	if r.over() {
		r.vm.Free(thrown)
	} else if r.vm.Enter(opFail, thrown).IsException() {
		r.vm.Free(r.vm.Exception())
		r.settle(failure("Error", "the code threw a value that cannot be printed"))
	}
}

// sleep ends early to deliver an answer. Even a sleep of zero delivers one that is there,
// so that neither timers nor answers can starve the other.
func (r *cellRun) sleep(milliseconds float64) {
	if !(milliseconds > 0) {
		select {
		case answer := <-r.answers():
			r.deliver(answer)
		default:
		}
		return
	}
	if r.virtual() {
		r.skip(milliseconds)
		r.Poll()
		return
	}
	left := time.Until(r.deadline)
	timer := time.NewTimer(time.Duration(min(milliseconds*float64(time.Millisecond), float64(left))))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-r.ctx.Done():
	case answer := <-r.answers():
		r.deliver(answer)
	}
	r.Poll()
}

// clean leaves nothing behind that could run during the next cell. The engine cannot
// drop a promise job, so each is started and interrupted at its first step.
func (r *cellRun) clean() {
	for ran := true; ran; {
		var threw bool
		r.vm.PollSoon()
		if ran, threw = r.vm.RunJob(); threw {
			r.vm.Free(r.vm.Exception())
		}
	}
	reason, _ := r.vm.TakeRejection()
	r.vm.Free(reason)
	r.quiet = true
	if r.vm.Enter(opReset).IsException() {
		r.vm.Stop(errAbandoned)
	}
}

func (r *cellRun) over() bool { return r.done.Outcome != 0 }

// settle decides the cell's fate, unless that is done.
func (r *cellRun) settle(done sandbox.Execution) {
	if !r.over() {
		r.done, r.abandonAt = done, time.Now().Add(grace)
		if r.calls != nil {
			r.calls.Cancel()
		}
	}
}

// Poll implements [quickjs.Supervisor]. It reads the clock itself, because with one
// processor no timer could fire while the code runs.
func (r *cellRun) Poll() bool {
	now := time.Now()
	switch {
	case r.over():
		// A cell that ended by itself has the rest of its time to clean up.
		if now.After(r.abandonAt) && (now.After(r.deadline) || r.ctx.Err() != nil) {
			r.abandon()
		}
	case !now.Before(r.deadline):
		r.settle(sandbox.Execution{Outcome: sandbox.OutcomeTimeout})
	case r.ctx.Err() != nil:
		r.settle(sandbox.Execution{Outcome: sandbox.OutcomeInterrupted})
	}
	// Not during the grace, which on a busy host could otherwise pass unused.
	if now.After(r.nextYield) && !now.Before(r.abandonAt) {
		r.line.Yield()
		r.nextYield = time.Now().Add(slice)
	}
	return r.over() && !r.quiet
}

func (r *cellRun) abandon() {
	if r.done.Outcome == sandbox.OutcomeOK {
		r.done = sandbox.Execution{Outcome: sandbox.OutcomeTimeout}
	}
	r.vm.Stop(errAbandoned)
}
