package wasm

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/quickjs"
	"github.com/plimsoll-sandbox/plimsoll/internal/quickjs/snapshot"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A session holds its interpreter for parkAfter, in case another cell follows. Then,
// or at once if maxWarm others are held, it keeps only the pages that it changed.
const (
	parkAfter = 2 * time.Second
	maxWarm   = 128
)

// instance is one sandbox. Its state is saved, together with whatever vm has changed
// since. Saving before each cell is what makes a rollback possible.
type instance struct {
	backend *backend
	sandbox.StartOptions

	mu    sync.Mutex // Keeps the park timer out of a call.
	vm    *quickjs.VM
	saved snapshot.Delta
	// cells counts the cells that the state has seen.
	cells int
	share int64
	warm  bool
	timer *time.Timer
}

func (in *instance) lock() (unlock func()) {
	in.mu.Lock()
	in.backend.open.RLock()
	if in.backend.closed {
		in.vm = nil
	}
	return func() {
		in.backend.open.RUnlock()
		in.mu.Unlock()
	}
}

func (in *instance) Exec(ctx context.Context, call sandbox.Call) (sandbox.Execution, error) {
	if len(call.Request.Files) > 0 {
		return sandbox.Execution{}, errNoFiles
	}
	defer in.lock()()
	if err := in.wake(); err != nil {
		return sandbox.Execution{}, sandbox.Refuse(sandbox.ReasonEnvironment, "starting an interpreter: %w", err)
	}
	state := sandbox.State{FreshInterpreter: in.cells == 0, StateKept: true, FilesPersist: true}
	done, intact := runCell(ctx, in.vm, call, in.cells+1)
	if intact && in.Session && !in.hold(len(in.vm.Memory())-snapshot.HeapStart) {
		intact = false
		done = sandbox.Execution{Outcome: sandbox.OutcomeOutOfMemory, Error: &sandbox.GuestError{
			Name: "OutOfMemory", Message: "the host has no room to keep this much for the next cell",
		}}
	}
	if intact {
		in.cells++
		in.rest()
	} else {
		state.RolledBack = true
		in.dropVM()
	}
	done.State = state
	return done, nil
}

// wake leaves vm running and equal to saved.
func (in *instance) wake() (err error) {
	if in.backend.closed {
		return errors.New("the provider is closed")
	}
	if in.vm == nil {
		in.vm, err = in.backend.runtime.NewVM(&in.saved)
		return err
	}
	in.vm.Capture(&in.saved)
	return nil
}

// hold sets the session's share of the budget, and reports whether there was room.
func (in *instance) hold(bytes int) bool {
	if !in.backend.kept.resize(in.Owner, in.share, int64(bytes)) {
		return false
	}
	in.share = int64(bytes)
	return true
}

func (in *instance) rest() {
	if !in.Session {
		return
	}
	if !in.warm {
		in.warm = true
		if in.backend.warm.Add(1) > maxWarm {
			in.park()
			return
		}
	}
	if in.timer != nil {
		in.timer.Reset(parkAfter)
		return
	}
	in.timer = time.AfterFunc(parkAfter, func() {
		defer in.lock()()
		in.park()
	})
}

func (in *instance) park() {
	if in.vm != nil {
		in.vm.Capture(&in.saved)
		in.dropVM()
		in.hold(in.saved.Bytes())
	}
}

func (in *instance) dropVM() {
	if in.vm != nil {
		in.vm.Close()
		in.vm = nil
	}
	if in.warm {
		in.warm = false
		in.backend.warm.Add(-1)
	}
}

func (in *instance) Close() error {
	defer in.lock()()
	if in.timer != nil {
		in.timer.Stop()
	}
	in.dropVM()
	in.hold(0)
	in.saved = snapshot.Delta{}
	return nil
}

var errNoFiles = &sandbox.Refusal{Reason: sandbox.ReasonUnsupported, Err: errors.New("the wasm provider has no files")}

func (in *instance) ListFiles(context.Context) ([]sandbox.FileInfo, error) { return nil, errNoFiles }

func (in *instance) ReadFile(context.Context, string) ([]byte, error) { return nil, errNoFiles }
