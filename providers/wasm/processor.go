package wasm

import "time"

// This file shares the host's processors between cells. A cell gives its processor up while it waits,
// and every so often while others wait for one.

// withoutProcessor calls wait, and then waits for the cell's turn at a processor.
func (r *cellRun) withoutProcessor(wait func()) {
	// From here on any number of other cells may run, so all that this one holds must be counted.
	if footprint := r.vm.Footprint(); !r.AllowMemory(footprint) {
		return
	}
	r.yieldQueue.Leave()
	defer r.yieldQueue.Enter()
	wait()
	r.creditWaiting()
	if left := time.Until(r.deadline); left > 0 {
		// This fails only once the call is interrupted or out of time, which the next poll finds.
		_ = r.ticket.Resume(r.ctx, left)
	}
}

// yield lets other goroutines run, and other users' cells too if this one has had its turn.
func (r *cellRun) yield(now time.Time) {
	r.yieldQueue.Yield()
	if !r.finished() && r.ticket.TurnIsOver(now) {
		r.withoutProcessor(func() {})
	}
}

// creditWaiting moves the deadline by the time that the cell has waited for a processor or for memory.
func (r *cellRun) creditWaiting() {
	waited := r.ticket.Waited()
	r.deadline = r.deadline.Add(waited - r.credited)
	r.credited = waited
}
