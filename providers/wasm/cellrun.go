package wasm

// This file runs one cell in a VM: its event loop, its deadline, and the clean-up after it.

import (
	"context"
	"errors"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/hostcall"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/cell"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/npm"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/result"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm/internal/memfs"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm/internal/yield"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	// unwindGrace is how long the interpreter has to unwind before it is abandoned.
	unwindGrace = 25 * time.Millisecond
	// timeSlice is how long code runs before other goroutines get a turn.
	timeSlice = time.Millisecond
)

// These are the operations of the entry function in guest/wasm/main.js. Stored sessions run old
// copies of that script, so the numbers must never change.
const (
	opStart quickjs.Value = quickjs.OpMakeError + 1 + iota
	opStep
	opFail
	opReset
	opDeliver
	opPlay
	opKeepsIntegers
)

var errAbandoned = errors.New("the interpreter did not unwind")

// A cellRun is one cell in progress. It is the VM's [quickjs.Monitor], through which the host
// functions find it.
type cellRun struct {
	sources
	ctx        context.Context
	vm         *quickjs.VM
	call       sandbox.Call
	limits     *sandbox.Limits
	yieldQueue *yield.Queue
	files      *memfs.FS
	chunks     savedfile.Chunks
	memory     *memoryUse
	packages   npm.Set
	preparer   *cell.Preparer
	// ticket is nil unless a daemon shares the host between calls.
	ticket *admit.Ticket
	// keepsState is set for a session's cell, which must leave room for the next.
	keepsState bool
	displays   result.Displays
	// calls is nil until the cell makes an API call.
	calls *hostcall.Calls
	// roundsIntegers is set if those calls come from the first release's client.
	roundsIntegers bool
	// hasStaleCell is set if the VM has a paused cell that will never be resumed.
	hasStaleCell bool
	// trial is set if the cell is a trial's controller.
	trial *trial

	deadline, nextYield time.Time
	// done has an outcome from the moment that the result is known. The code is then
	// interrupted, and has at least until abandonAt to unwind.
	done      sandbox.Execution
	abandonAt time.Time
	// resetting is set while the guest's reset operation runs, which must not be interrupted.
	resetting bool
	// credited is how much of the ticket's waiting has been added to the deadline.
	credited time.Duration
	// largestCopy is the size of the largest value that has been copied out of the VM.
	largestCopy int
	// starved is set if the cell ended because the host had no memory for it, or could not load a file.
	starved bool
}

// execute runs the script until it ends or pauses. If intact is false, the VM was stopped in the middle of a
// step, and must be discarded.
func (r *cellRun) execute(script, filename string) (_ sandbox.Execution, intact bool) {
	return r.runLoop(func() { r.evaluate(script, filename) })
}

// runLoop calls begin, and then runs the event loop until the call has an outcome.
func (r *cellRun) runLoop(begin func()) (_ sandbox.Execution, intact bool) {
	r.yieldQueue.Enter()
	defer r.yieldQueue.Leave()
	r.nextYield = time.Now().Add(timeSlice)
	// A trial keeps its processor, since a controller is judged on how soon it answers.
	if r.trial == nil {
		r.ticket = admit.TicketOf(r.ctx)
	}
	r.credited = r.ticket.Waited()
	err := r.vm.Do(r, func() error {
		// Math.random's state is in the snapshot. Without a new seed at every call, all sandboxes
		// and forks would share one sequence.
		r.vm.Seed(r.seed())
		begin()
		for !r.finished() {
			r.step()
		}
		if r.done.Outcome != sandbox.OutcomePaused {
			r.cleanUp()
		}
		if r.keepsState {
			r.vm.RequireHeadroom()
		}
		return nil
	})
	if r.calls != nil {
		r.calls.Close()
	}
	switch {
	case err == nil:
		return r.done, !r.starved
	case errors.Is(err, errAbandoned), r.starved: // The outcome was decided before the VM stopped.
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

// evaluate starts the cell.
func (r *cellRun) evaluate(script, filename string) {
	if r.hasStaleCell {
		r.failIfThrown(r.vm.Enter(opReset))
	}
	function := r.vm.Eval(script, filename, 1, 0)
	if !r.failIfThrown(function) {
		r.failIfThrown(r.start(function))
	}
}

// step does one turn of the event loop. As in Node, promise jobs come first, then the check for
// unhandled rejections, and only then timers and I/O.
func (r *cellRun) step() {
	ran, threw := r.vm.RunJob()
	if threw {
		r.fail(r.vm.Exception(), false)
		return
	}
	if ran {
		return
	}
	if reasons := r.vm.TakeRejections(); len(reasons) > 0 {
		for _, reason := range reasons {
			r.fail(reason, true)
		}
		return
	}
	// The guest runs one task, or reports the cell's result, or says how long it has nothing to do.
	milliseconds := r.vm.Enter(opStep)
	if !r.failIfThrown(milliseconds) && !r.finished() {
		r.wait(milliseconds.Number())
	}
}

// start has the guest call the function that the script evaluated to.
func (r *cellRun) start(function quickjs.Value) quickjs.Value {
	if t := r.trial; t != nil {
		return r.vm.Enter(opPlay, function, r.vm.NewValue(t.simulator.Observation), r.vm.NewValue(len(t.simulator.Action)))
	}
	return r.vm.Enter(opStart, function)
}

// failIfThrown fails the cell if the step that returned v threw, and reports whether it did.
func (r *cellRun) failIfThrown(v quickjs.Value) bool {
	if v.IsException() {
		r.fail(r.vm.Exception(), false)
	}
	return v.IsException()
}

// fail has the guest report a thrown value as the cell's error, unless a listener of the cell's handles it. It takes
// over the reference.
func (r *cellRun) fail(thrown quickjs.Value, isRejection bool) {
	if r.finished() {
		r.vm.Free(thrown)
		return
	}
	if r.vm.Enter(opFail, thrown, r.vm.NewValue(isRejection)).IsException() {
		r.vm.Free(r.vm.Exception())
		r.finish(failure("Error", "the code threw a value that cannot be printed"))
	}
}

// wait waits for the guest's next timer, but ends early to deliver an API call's answer. Even a
// wait of zero delivers an answer that is ready, so that timers and answers cannot starve each other.
func (r *cellRun) wait(milliseconds float64) {
	if !(milliseconds > 0) { // This form is also true for NaN.
		select {
		case answer := <-r.answers():
			r.take(answer)
		default:
		}
		return
	}
	if r.calls.OnlyWaiting() {
		r.finish(sandbox.Execution{Outcome: sandbox.OutcomePaused, Waiting: r.calls.Waiting()})
		return
	}
	if r.deterministic() {
		r.advanceClock(milliseconds)
		r.Poll()
		return
	}
	r.creditWaiting()
	left := time.Until(r.deadline)
	timer := time.NewTimer(time.Duration(min(milliseconds*float64(time.Millisecond), float64(left))))
	defer timer.Stop()
	var answer hostcall.Answer
	answered := false
	r.withoutProcessor(func() {
		r.ticket.Pause()
		select {
		case <-timer.C:
		case <-r.ctx.Done():
		case answer = <-r.answers():
			answered = true
		}
	})
	if answered {
		r.take(answer)
	}
	r.Poll()
}

// cleanUp leaves nothing behind that could run during the next cell. The engine cannot drop a
// promise job, so each one is started and interrupted at its first step.
func (r *cellRun) cleanUp() {
	for {
		r.vm.PollSoon()
		ran, threw := r.vm.RunJob()
		if threw {
			r.vm.Free(r.vm.Exception())
		}
		if !ran {
			break
		}
	}
	for _, reason := range r.vm.TakeRejections() {
		r.vm.Free(reason)
	}
	r.resetting = true
	if r.vm.Enter(opReset).IsException() {
		r.vm.Stop(errAbandoned)
	}
}

// finished reports whether the cell has its outcome. Its code may still be unwinding.
func (r *cellRun) finished() bool { return r.done.Outcome != 0 }

// finish gives the cell its outcome, and cancels its API calls. Only the first outcome counts.
func (r *cellRun) finish(done sandbox.Execution) {
	if r.finished() {
		return
	}
	r.done = done
	r.abandonAt = time.Now().Add(unwindGrace)
	if r.calls != nil {
		r.calls.Cancel()
	}
}

// Poll implements [quickjs.Monitor]. It reads the clock itself, because with one processor no timer
// could fire while the code runs.
func (r *cellRun) Poll() bool {
	now := time.Now()
	r.creditWaiting()
	switch {
	case r.finished():
		// A cell that ended by itself may use the time that it has left to clean up.
		if now.After(r.abandonAt) && (now.After(r.deadline) || r.ctx.Err() != nil) {
			r.abandon()
		}
	case !now.Before(r.deadline):
		r.finish(sandbox.Execution{Outcome: sandbox.OutcomeTimeout})
	case r.ctx.Err() != nil:
		r.finish(sandbox.Execution{Outcome: sandbox.OutcomeInterrupted})
	}
	// Never yield while the code unwinds: on a busy host, the whole grace period could pass in the queue.
	if now.After(r.nextYield) && !now.Before(r.abandonAt) {
		r.yield(now)
		r.nextYield = time.Now().Add(timeSlice)
	}
	return r.finished() && !r.resetting
}

// abandon stops a VM that has not unwound in time. Its state is lost, so a success becomes a timeout.
func (r *cellRun) abandon() {
	if r.done.Outcome == sandbox.OutcomeOK || r.done.Outcome == sandbox.OutcomePaused {
		r.done = sandbox.Execution{Outcome: sandbox.OutcomeTimeout}
	}
	r.vm.Stop(errAbandoned)
}
