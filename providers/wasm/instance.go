package wasm

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/cell"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs/snapshot"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/result"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm/internal/memfs"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// After a call, a session keeps its VM for keepWarmFor, in case another cell follows. Then it
// closes the VM, and keeps only the pages that it changed. If maxWarm other sessions are already
// keeping theirs, it does so at once.
const (
	keepWarmFor = 2 * time.Second
	maxWarm     = 128
)

// An instance is one sandbox. Between calls its state is in the fields files and either memory or
// packed, and vm is only a working copy. So a cell is rolled back by closing the VM, and kept by capturing it.
type instance struct {
	backend *backend
	// runtime is the backend's current one, unless the session began under an earlier release.
	runtime *quickjs.Runtime
	sandbox.StartOptions
	// chunks is nil unless the session's large files are kept as chunks.
	chunks savedfile.Chunks

	// mu guards the fields below, since releaseTimer may fire during a call.
	mu sync.Mutex
	// vm is nil until the first call, and again after a rollback or a release.
	vm *quickjs.VM
	// memory is the interpreter's state after the last cell that was kept.
	memory snapshot.Delta
	// packed, if not nil, has that state as patches instead. See [instance.capture].
	packed    []snapshot.Patch
	files     memfs.FS
	use       memoryUse
	saveState saveState
	// cells counts the cells that were kept, including those before the session last slept.
	cells int
	// pausedAt is the sequence of the call at which the kept memory has a paused cell, or zero.
	pausedAt uint64
	// ranLoop is set once the call in progress has entered the VM.
	ranLoop bool
	// reserved is the session's part of [Config.KeptBytes], in bytes.
	reserved int64
	// warm is true while the backend's count of warm VMs includes this one.
	warm         bool
	releaseTimer *time.Timer
}

// lock locks the instance, and keeps the backend from closing meanwhile. If the backend has
// already closed, the VM's memory is unmapped, so lock forgets the VM.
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
		return in.backend.runTrial(ctx, call, &in.use)
	}
	resumes := call.Request.Resume != nil
	if resumes && call.Pausing.Resumes != in.pausedAt {
		return result.PauseLost(), nil
	}
	defer in.endCall()
	if err := in.writeInputs(ctx, call.Request); err != nil {
		return done, err
	}
	kept := false
	if call.Request.Restart {
		undo := in.restart()
		defer func() {
			if !kept {
				undo()
			}
		}()
	}
	if !call.Request.FilesOnly {
		if err := in.ensureVM(ctx); err != nil {
			return done, err
		}
	}

	fresh := in.cells == 0 || call.Request.Restart
	done = sandbox.Execution{Outcome: sandbox.OutcomeOK}
	intact := true
	if resumes {
		done, intact = in.resumeCell(ctx, call)
	} else if !call.Request.FilesOnly {
		if done, intact, err = in.runCell(ctx, call); err != nil {
			return done, err
		}
	}
	if intact && in.Session && !in.reserveOrEvict(in.keptBytes()) {
		intact = false
		done = outOfRoom("the host has no room to keep this much for the next cell")
	}
	remains := result.Everything
	if !intact {
		remains = result.EarlierState
		in.dropVM()
	} else if in.Session {
		in.commit(ctx, !call.Request.FilesOnly)
		in.notePause(call, done.Outcome)
		kept = true
	}
	done.State = result.State(fresh, remains)
	// A stored session may run on an older engine than the one that the provider describes.
	if in.saveState.lineage.Engine != "" {
		done.Digest = "sha256:" + in.saveState.lineage.Engine
	}
	return done, nil
}

// notePause records whether the memory that has just been kept has a paused cell. A call that did not enter the
// VM, because it only wrote files or could not be parsed, leaves that as it was.
func (in *instance) notePause(call sandbox.Call, outcome sandbox.Outcome) {
	if outcome == sandbox.OutcomePaused {
		in.pausedAt = call.Sequence
	} else if in.ranLoop || call.Request.Restart {
		in.pausedAt = 0
	}
}

// restart makes the next cell begin in a new interpreter, of this release. undo brings the old one back.
func (in *instance) restart() (undo func()) {
	in.dropVM()
	runtime, memory, packed, saved := in.runtime, in.memory, in.packed, in.saveState
	in.runtime = in.backend.runtimes.current
	in.memory = snapshot.Delta{}
	in.packed = nil
	in.saveState.lineage = lineage{}
	return func() {
		in.dropVM()
		in.runtime = runtime
		in.memory = memory
		in.packed = packed
		in.saveState = saved
	}
}

// endCall undoes whatever the call has not committed.
func (in *instance) endCall() {
	in.ranLoop = false
	in.files.Rollback()
	in.use.files.Set(in.files.Held())
	in.scheduleRelease()
}

// commit makes what a call did the state that the next one starts from, and notes it for Save.
func (in *instance) commit(ctx context.Context, ranCell bool) {
	for name := range in.files.Changed() {
		if in.saveState.changedFiles == nil {
			in.saveState.changedFiles = map[string]bool{}
		}
		in.saveState.changedFiles[name] = true
	}
	in.files.Commit()
	if ranCell {
		in.cells++
		in.saveState.unsavedCells++
		in.capture(ctx)
	}
}

// runCell prepares the cell and runs it, both within the call's timeout. If intact is false, the VM
// must be discarded. Any error is a refusal.
func (in *instance) runCell(ctx context.Context, call sandbox.Call) (done sandbox.Execution, intact bool, _ error) {
	filename := result.CellName(cmp.Or(call.Sequence, uint64(in.cells+1)))
	// This memory is a helper process's, unless the source is short.
	parsing := admit.NewMappedLease(ctx)
	if err := parsing.Resize(ctx, cell.ParsingBytes(len(call.Request.Code)), admit.BeforeCode); err != nil {
		parsing.Release()
		return done, true, err
	}
	deadline := time.Now().Add(call.Timeout)
	script, failed, err := in.backend.preparer.Cell(ctx, deadline, call.Request, filename)
	parsing.Release()
	if err != nil || failed.Outcome != 0 {
		return failed, true, err
	}
	r := in.newCellRun(ctx, call, deadline)
	r.hasStaleCell = in.pausedAt != 0
	done, intact = r.execute(script, filename)
	done.Displays = r.displays.Items
	// The runtime of the first release knows nothing of packages, and cannot say how to get them.
	if in.runtime != in.backend.runtimes.current && done.Error != nil && strings.Contains(done.Error.Message, "loads no code from files") {
		done.Error.Message += ". This session began before there were packages: run the cell with restart to get them"
	}
	if in.runtime != in.backend.runtimes.current && done.Error != nil && strings.Contains(done.Error.Message, "tools is not defined") {
		done.Error.Message += ". This session began before there were tools: run the cell with restart to get them"
	}
	return done, intact, nil
}

func (in *instance) newCellRun(ctx context.Context, call sandbox.Call, deadline time.Time) *cellRun {
	in.ranLoop = true
	return &cellRun{
		sources:    newSources(call.Request.Deterministic, in.cells),
		ctx:        ctx,
		vm:         in.vm,
		call:       call,
		deadline:   deadline,
		limits:     &in.backend.limits,
		yieldQueue: in.backend.yieldQueue,
		files:      &in.files,
		chunks:     in.chunks,
		memory:     &in.use,
		packages:   in.backend.packages,
		preparer:   &in.backend.preparer,
		keepsState: in.Session,
	}
}

// ensureVM makes a VM from the kept memory, unless the instance still has one. Any error is a refusal.
func (in *instance) ensureVM(ctx context.Context) (err error) {
	if in.backend.closed {
		return sandbox.Refuse(sandbox.ReasonEnvironment, "starting an interpreter: %w", errClosed)
	}
	if err := in.unpack(ctx); err != nil {
		return err
	}
	// Even with no change of size, this marks the sandbox as just used.
	if err := in.use.state.Resize(ctx, in.use.state.Bytes(), admit.BeforeCode); err != nil || in.vm != nil {
		return err
	}
	if err := in.use.interpreter.Resize(ctx, int64(in.memory.Size(in.runtime.Base())), admit.BeforeCode); err != nil {
		in.dropVM()
		return err
	}
	in.vm, err = in.runtime.NewVM(&in.memory)
	if err != nil {
		in.dropVM()
		return sandbox.Refuse(sandbox.ReasonEnvironment, "starting an interpreter: %w", err)
	}
	return nil
}

// keptBytes is what the session holds between calls, as it is now.
func (in *instance) keptBytes() int {
	if in.vm != nil {
		return len(in.vm.Memory()) - snapshot.HeapStart + int(in.files.Size())
	}
	return in.stateBytes() + int(in.files.Size())
}

// reserve sets the session's part of [Config.KeptBytes], and reports whether there was room.
func (in *instance) reserve(bytes int) bool {
	if in.backend.keptIsDefault && in.use.state != nil && in.Sleep != nil {
		return true // The daemon's budget counts this sandbox, and can put it to sleep.
	}
	if !in.backend.kept.resize(in.Owner, in.reserved, int64(bytes)) {
		return false
	}
	in.reserved = int64(bytes)
	return true
}

// reserveOrEvict is reserve, but puts idle sessions to sleep if it must.
func (in *instance) reserveOrEvict(bytes int) bool {
	for !in.reserve(bytes) {
		if in.MakeRoom == nil || !in.MakeRoom() {
			return false
		}
	}
	return true
}

// scheduleRelease arranges, at the end of a call, for a session's VM to be released if it stays idle.
func (in *instance) scheduleRelease() {
	if !in.Session || in.vm == nil {
		return
	}
	if !in.warm {
		in.warm = true
		if in.backend.warm.Add(1) > maxWarm {
			in.releaseVM()
			return
		}
	}
	if in.releaseTimer != nil {
		in.releaseTimer.Reset(keepWarmFor)
		return
	}
	in.releaseTimer = time.AfterFunc(keepWarmFor, func() {
		defer in.lock()()
		in.releaseVM()
	})
}

// releaseVM closes an idle session's VM, and shrinks its reservation to match.
func (in *instance) releaseVM() {
	if in.vm != nil {
		in.dropVM()
		in.reserve(in.keptBytes())
	}
}

// dropVM closes the VM, and with it whatever was not committed.
func (in *instance) dropVM() {
	if in.vm != nil {
		in.vm.Close()
		in.vm = nil
	}
	in.use.interpreter.Set(0)
	if in.warm {
		in.warm = false
		in.backend.warm.Add(-1)
	}
}

// Detach is the same as Close, because nothing of a wasm sandbox can outlive this process.
func (in *instance) Detach() error { return in.Close() }

func (in *instance) Close() error {
	defer in.lock()()
	if in.releaseTimer != nil {
		in.releaseTimer.Stop()
	}
	in.dropVM()
	in.reserve(0)
	in.memory = snapshot.Delta{}
	in.files = memfs.FS{}
	in.packed = nil
	in.saveState = saveState{}
	in.use.release()
	return nil
}
