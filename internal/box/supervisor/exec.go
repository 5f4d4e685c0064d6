//go:build linux

package supervisor

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/result"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	// interruptGrace is how long an interpreter has to stop its cell before it is replaced.
	interruptGrace = time.Second
	// limitPoll is how often the supervisor checks the limits that it enforces itself.
	limitPoll = 20 * time.Millisecond
)

// call is one Exec in progress.
type call struct {
	*box
	request
	// job is the ID that the driver knows the cell by: that of the Exec which began it.
	job uint64
	// silent is set while a cell is being ended that no host waits for.
	silent   bool
	api      *apiProxy
	deadline time.Time
	displays *result.Displays
	// done is the call's result. Its Outcome is zero until that is decided.
	done sandbox.Execution
	// exited means that the cell asked for its process to end.
	exited bool
}

// exec writes the request's files, runs its cell or its steps, cleans up after them, and returns the
// reply. An error means that the box can no longer be used.
func (b *box) exec(r request) (*protocol.Message, error) {
	if r.Steps < 0 || r.Artifacts < 0 || r.Removals < 0 || 1+r.Steps+r.Artifacts+r.Removals > len(r.Blobs) {
		return nil, errors.New("a malformed request")
	}
	if r.Trial != nil {
		return b.runTrial(r)
	}
	if r.Resumes != 0 {
		return b.resume(r)
	}
	blobs := r.Blobs[1:] // The first is the source.
	steps := blobs[:r.Steps]
	artifacts := blobs[r.Steps:][:r.Artifacts]
	removals := blobs[r.Steps+r.Artifacts:][:r.Removals]
	files := blobs[r.Steps+r.Artifacts+r.Removals:]
	c := &call{box: b, request: r, job: r.ID, displays: &result.Displays{}}
	runsCode := r.Language != 0 || len(steps) > 0
	if runsCode {
		if err := b.endPausedCell(); err != nil {
			return nil, err
		}
	}
	b.dropDeadInterpreters()
	fresh := true
	for _, in := range b.interpreters {
		fresh = fresh && in.cells == 0
	}
	var in *interpreter
	if r.Language != 0 {
		var err error
		if in, err = b.interpreter(r.Language); err != nil {
			return &protocol.Message{Kind: protocol.Refused, Problem: protocol.Failed, Detail: err.Error()}, nil //nolint:nilerr // The box is still good.
		}
		fresh = in.cells == 0
	}
	if len(files)+len(removals) > 0 || r.Uploading {
		refusal, err := b.withFiles(func(dir string) *protocol.Message {
			if len(removals) > 0 {
				return removeFiles(dir, removals)
			}
			return writeFiles(dir, files, b.unsized, b.upload.staged...)
		})
		if err != nil {
			return nil, err
		}
		if refusal != nil && refusal.Problem == protocol.Failed {
			// Some files may be in place by now, and a refusal promises that nothing changed.
			return nil, errors.New(refusal.Detail)
		}
		if refusal != nil {
			return refusal, nil
		}
	}
	// This comes after all that can refuse the call, since a refusal promises that the variables are still there.
	if r.Restart && in != nil && !fresh {
		in.close()
		var err error
		if in, err = b.newInterpreter(r.Language == sandbox.LanguagePython); err != nil {
			return nil, err
		}
		fresh = true
	}

	if b.paused != nil {
		return c.reply(fresh, nil), nil // The call has only written files.
	}

	b.stdout.assign(r.ID)
	b.stderr.assign(r.ID)
	c.api = b.broker.open(r.ID, b.out)
	c.deadline = time.Now().Add(r.Timeout)
	var err error
	if in != nil {
		err = c.runCell(in)
	} else {
		err = c.runSteps(steps)
	}
	if err = cmp.Or(err, c.finish(in)); err != nil {
		return nil, err
	}
	if err := c.sendArtifacts(artifacts); err != nil {
		return nil, err
	}
	return c.reply(fresh, in), nil
}

// finish cleans up after code that has ended, or keeps a cell that has paused.
func (c *call) finish(in *interpreter) error {
	if c.done.Outcome == sandbox.OutcomePaused {
		c.keepPaused(in)
		return nil
	}
	c.api.close()
	if err := c.sweep(); err != nil {
		return err
	}
	if err := c.shrinkMounts(); err != nil {
		return err
	}
	c.stdout.finish()
	c.stderr.finish()
	c.reap()
	return nil
}

// reply returns the Done message for a call whose code has ended. in is nil unless the call ran a cell.
func (c *call) reply(fresh bool, in *interpreter) *protocol.Message {
	c.setResult(sandbox.Execution{Outcome: sandbox.OutcomeOK})
	// Guest code can send itself SIGKILL, so a kill counts as out of memory only if the kernel's own count
	// rose.
	if c.oomKills.rose() {
		for _, other := range c.interpreters {
			other.awaitKill()
		}
		if c.done.Outcome == sandbox.OutcomeError && c.done.ExitCode == 128+int(unix.SIGKILL) {
			c.done = sandbox.Execution{Outcome: sandbox.OutcomeOutOfMemory}
		}
	}
	lost := c.dropDeadInterpreters() || (in != nil && !in.alive())
	failure := cmp.Or(c.done.Error, &sandbox.GuestError{})
	limit := int(c.settings.Limits.OutputBytes)
	text := func(s string) []byte { return []byte(result.Clip(s, limit/4)) }
	return &protocol.Message{
		Kind:     protocol.Done,
		Outcome:  c.done.Outcome,
		ExitCode: c.done.ExitCode,
		Fresh:    fresh,
		Kept:     !lost,
		Blobs:    [][]byte{[]byte(result.Clip(c.done.Value, limit)), text(failure.Name), text(failure.Message), text(failure.Stack)},
	}
}

// setResult decides the call's result, and ends its use of its grants. Only the first result counts.
func (c *call) setResult(done sandbox.Execution) {
	if c.done.Outcome == 0 {
		c.done = done
		if c.api != nil {
			c.api.stop()
		}
	}
}

// watch returns a channel that gives a result if the call must be stopped: at its deadline, on an
// interrupt, or when it passes a limit.
func (c *call) watch() (stop <-chan sandbox.Execution, unwatch func()) {
	stopped := make(chan sandbox.Execution, 1)
	unwatched := make(chan struct{})
	go func() {
		deadline := time.After(time.Until(c.deadline))
		for {
			var poll <-chan time.Time
			if c.ownKernel || len(c.unsized) > 0 {
				poll = time.After(limitPoll)
			}
			select {
			case <-unwatched:
			case <-deadline:
				stopped <- sandbox.Execution{Outcome: sandbox.OutcomeTimeout}
			case <-c.ctx.Done():
				stopped <- sandbox.Execution{Outcome: sandbox.OutcomeInterrupted}
			case <-poll:
				result, exceeded := c.exceededLimit()
				if !exceeded {
					continue
				}
				stopped <- result
			}
			return
		}
	}()
	var reporting sync.WaitGroup
	if c.ReportWaiting {
		reporting.Go(func() { c.reportWaiting(unwatched) })
	}
	return stopped, func() {
		close(unwatched)
		reporting.Wait() // No report may follow the call's last frame.
	}
}

// exceededLimit checks the limits that the supervisor enforces in the kernel's place.
func (b *box) exceededLimit() (result sandbox.Execution, exceeded bool) {
	if over := b.unsized.overfull(); len(over) > 0 {
		return diskLimitError(over[0], ""), true
	}
	return sandbox.Execution{Outcome: sandbox.OutcomeOutOfMemory}, b.overMemory()
}

// overMemory reports whether the box is past its memory limit. It is always false where a cgroup
// enforces that.
func (b *box) overMemory() bool {
	if !b.ownKernel {
		return false
	}
	_, used := memory()
	return used > b.settings.Limits.MemoryBytes
}
