package wasm

import (
	"context"
	"math"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file goes on with a paused cell. A cell pauses between two turns of its event loop, when all of it is in
// the VM's memory. So it is stored, and wakes, like the variables of a cell that has ended.

// resumeCell is [instance.runCell] for a resume.
func (in *instance) resumeCell(ctx context.Context, call sandbox.Call) (done sandbox.Execution, intact bool) {
	r := in.newCellRun(ctx, call, time.Now().Add(call.Timeout))
	done, intact = r.runLoop(r.resume)
	done.Displays = r.displays.Items
	return done, intact
}

// resume gives the cell all its answers before any of its code runs. Otherwise a denial, or a timer that fell due
// during the pause, could end the wait for an approved call that is then sent unseen, or never.
func (r *cellRun) resume() {
	pausing := r.call.Pausing
	if pausing.Cancel {
		r.finish(sandbox.Execution{Outcome: sandbox.OutcomeInterrupted})
		return
	}
	r.openCalls()
	r.roundsIntegers = r.vm.Enter(opKeepsIntegers).Number() != 1
	r.calls.SendApproved(pausing.Replies)
	for _, reply := range pausing.Replies {
		if !reply.Approved {
			r.deliver(reply.Ticket, reply.Message)
		}
	}
	for r.calls.Outstanding() > 0 && !r.finished() {
		r.wait(math.Inf(1))
	}
}
