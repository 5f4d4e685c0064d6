package wasm

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs/snapshot"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/result"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm/internal/memfs"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A session holds its interpreter for parkAfter, in case another cell follows. Then,
// or at once if maxWarm others are held, it keeps only the pages that it changed.
const (
	parkAfter = 2 * time.Second
	maxWarm   = 128
)

// instance is one sandbox. Between calls its state is in saved and files, and vm is only a
// copy. That is what makes a rollback possible.
type instance struct {
	backend *backend
	runtime *quickjs.Runtime
	sandbox.StartOptions

	mu     sync.Mutex // Keeps the park timer out of a call.
	vm     *quickjs.VM
	saved  snapshot.Delta
	files  memfs.FS
	ledger ledger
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

func (in *instance) Exec(ctx context.Context, call sandbox.Call) (done sandbox.Execution, err error) {
	defer in.lock()()
	if call.Request.Trial != nil {
		return in.backend.runTrial(ctx, call)
	}
	defer in.files.Rollback() // Of whatever is not committed below.
	if err := in.writeInputs(call.Request); err != nil {
		return done, err
	}
	if err := in.wake(); err != nil {
		return done, sandbox.Refuse(sandbox.ReasonEnvironment, "starting an interpreter: %w", err)
	}
	defer in.rest()

	fresh := in.cells == 0
	done, intact := sandbox.Execution{Outcome: sandbox.OutcomeOK}, true
	if !call.Request.FilesOnly {
		if done, intact, err = in.runCell(ctx, call); err != nil {
			return done, err
		}
	}
	if intact && in.Session && !in.insist(len(in.vm.Memory())-snapshot.HeapStart+int(in.files.Size())) {
		intact = false
		done = sandbox.Execution{Outcome: sandbox.OutcomeOutOfMemory, Error: &sandbox.GuestError{
			Name: "OutOfMemory", Message: "the host has no room to keep this much for the next cell",
		}}
	}
	remains := result.Everything
	if !intact {
		remains = result.EarlierState
		in.dropVM()
	} else if in.Session {
		in.keep(!call.Request.FilesOnly)
	}
	done.State = result.State(fresh, remains)
	if in.ledger.lineage.Engine != "" {
		done.Digest = "sha256:" + in.ledger.lineage.Engine
	}
	return done, nil
}

// keep makes what a call did the state that the next one starts from.
func (in *instance) keep(ranCell bool) {
	for name := range in.files.Changed() {
		if in.ledger.files == nil {
			in.ledger.files = map[string]bool{}
		}
		in.ledger.files[name] = true
	}
	if in.files.Commit(); ranCell {
		in.cells++
		in.ledger.cells++
		in.ledger.patch = in.vm.Capture(&in.saved)
	}
}

// runCell prepares the cell and runs it, both within its time. Its error is a refusal.
func (in *instance) runCell(ctx context.Context, call sandbox.Call) (done sandbox.Execution, intact bool, _ error) {
	filename, deadline := fmt.Sprintf("cell-%d", in.cells+1), time.Now().Add(call.Timeout)
	script, failed, err := in.backend.preparer.Cell(ctx, deadline, call.Request, filename)
	if err != nil || failed.Outcome != 0 {
		return failed, true, err
	}
	r := &cellRun{world: newWorld(call.Request.Deterministic, in.cells), ctx: ctx, vm: in.vm, call: call, deadline: deadline, limits: &in.backend.limits, line: in.backend.line, files: &in.files}
	done, intact = r.execute(script, filename)
	done.Displays = r.displays.Items
	return done, intact, nil
}

// wake leaves vm running and equal to saved.
func (in *instance) wake() (err error) {
	if in.backend.closed {
		return errClosed
	}
	if in.vm == nil {
		in.vm, err = in.runtime.NewVM(&in.saved)
	}
	return err
}

// hold sets the session's share of the budget, and reports whether there was room.
func (in *instance) hold(bytes int) bool {
	if !in.backend.kept.resize(in.Owner, in.share, int64(bytes)) {
		return false
	}
	in.share = int64(bytes)
	return true
}

// insist is hold, at the cost of idle sessions' places in memory.
func (in *instance) insist(bytes int) bool {
	for !in.hold(bytes) {
		if in.MakeRoom == nil || !in.MakeRoom() {
			return false
		}
	}
	return true
}

func (in *instance) rest() {
	if !in.Session || in.vm == nil {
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
		in.dropVM()
		in.hold(in.saved.Bytes() + int(in.files.Size()))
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

func (in *instance) Detach() error { return in.Close() }

func (in *instance) Close() error {
	defer in.lock()()
	if in.timer != nil {
		in.timer.Stop()
	}
	in.dropVM()
	in.hold(0)
	in.saved, in.files, in.ledger = snapshot.Delta{}, memfs.FS{}, ledger{}
	return nil
}
