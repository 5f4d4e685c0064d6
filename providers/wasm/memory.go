package wasm

import (
	"context"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm/internal/memfs"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file draws a sandbox's memory from the daemon's budget. Without a daemon, the leases are nil and
// allow everything.

const (
	// growthStep is how far ahead of a growing interpreter its lease is kept, to spare most of the asking.
	growthStep = 256 << 10
	// smallChange is how much can be taken without asking. Only code that holds a processor does so, which
	// bounds the sum.
	smallChange = 1 << 20
)

// memoryUse is what one sandbox holds.
type memoryUse struct {
	// interpreter is for the VM, state for the snapshot that is kept between calls, and files for the file system.
	interpreter, state, files *admit.Lease
}

func newMemoryUse(ctx context.Context) memoryUse {
	return memoryUse{
		interpreter: admit.NewMappedLease(ctx),
		state:       admit.NewLease(ctx),
		files:       admit.NewLease(ctx),
	}
}

func (m *memoryUse) release() {
	m.interpreter.Release()
	m.state.Release()
	m.files.Release()
}

// write writes a file once there is room for it. A refusal means that there was none.
func (m *memoryUse) write(ctx context.Context, files *memfs.FS, stage admit.Stage, name string, data []byte, appending bool, now time.Time) error {
	if m.files != nil {
		cost := files.WriteCost(name, len(data), appending)
		if err := m.files.Resize(ctx, files.Held()+cost, stage); err != nil {
			return err
		}
	}
	err := files.Write(name, data, appending, now)
	m.files.Set(files.Held())
	return err
}

// AllowMemory implements [quickjs.Monitor].
func (r *cellRun) AllowMemory(bytes int) bool {
	lease := r.memory.interpreter
	more := int64(bytes) - lease.Bytes()
	switch {
	case lease == nil || more <= 0:
		return true
	case r.finished() && more <= smallChange:
		lease.Set(int64(bytes)) // Cleaning up has no time to wait.
		return true
	}
	return r.gotRoom(lease.Resize(r.ctx, int64(bytes)+growthStep, admit.DuringCode))
}

// AllowCopy implements [quickjs.Monitor]. Copies are short-lived, so only the largest is counted.
func (r *cellRun) AllowCopy(bytes int) bool {
	const copies = 2 // The value, and what a host function makes of it.
	more := bytes - r.largestCopy
	if more <= 0 {
		return true
	}
	r.largestCopy = bytes
	return r.gotRoom(admit.Reserve(r.ctx, copies*int64(more), admit.DuringCode))
}

// gotRoom takes the result of asking for memory. If none came, it ends the cell, which is then rolled back.
func (r *cellRun) gotRoom(err error) bool {
	if err == nil {
		return true
	}
	r.starve(outOfRoom("the host had no memory for this cell, though it is within its limit: try again later, or use less"))
	return false
}

// starve ends a cell because the host could not give it what it needs. It is then rolled back.
func (r *cellRun) starve(done sandbox.Execution) {
	r.starved = true
	if r.ctx.Err() != nil {
		done = sandbox.Execution{Outcome: sandbox.OutcomeInterrupted}
	}
	r.finish(done)
	r.done = done // Even a success cannot stand, since the state is lost.
}

func outOfRoom(message string) sandbox.Execution {
	return sandbox.Execution{
		Outcome: sandbox.OutcomeOutOfMemory,
		Error:   &sandbox.GuestError{Name: "OutOfMemory", Message: message},
	}
}
