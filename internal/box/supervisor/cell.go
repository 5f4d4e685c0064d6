//go:build linux

package supervisor

import (
	"errors"
	"fmt"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func (c *call) runCell(in *interpreter) error {
	c.cells++
	j := job{ID: c.ID, Filename: fmt.Sprint("cell-", c.cells), Source: string(c.Blob(0))}.within(&c.settings.Limits)
	if c.Language != sandbox.LanguagePython {
		var err error
		j.Source, c.done, err = c.preparer.Cell(c.ctx, c.deadline, &sandbox.Request{Language: c.Language, Code: j.Source}, j.Filename)
		if err != nil {
			c.done = sandbox.Execution{Outcome: sandbox.OutcomeError, Error: &sandbox.GuestError{Name: "Error", Message: errors.Unwrap(err).Error()}}
		}
		if c.done.Outcome != 0 {
			return nil
		}
	}
	in.cells++
	in.send(j)
	in.thaw()

	stop, unwatch := c.watch()
	defer unwatch()
	grace := interruptGrace
	if c.ownKernel {
		grace *= 3 // On a busy host, gVisor can take more than a second to stop a cell that is willing.
	}
	var again, giveUp, poll <-chan time.Time
	for {
		select {
		case r, ok := <-in.reports:
			if !ok {
				c.replace(in)
				return nil
			}
			if c.heed(&r) {
				return nil
			}
		case result := <-stop:
			c.settle(result)
			if result.Outcome == sandbox.OutcomeOutOfMemory {
				c.replace(in)
				return nil
			}
			again, giveUp = time.After(0), time.After(grace)
			poll = time.After(limitPoll)
		case <-poll:
			// The watch has ended, and code that ignores its interrupt must not take the box with it.
			if c.overMemory() {
				in.close()
				return nil
			}
			poll = time.After(limitPoll)
		case <-again:
			// One that comes before the driver has read its job is ignored. And the cell may be
			// waiting for a child, or may have stopped itself.
			in.interrupt(c.ID)
			if c.Language == sandbox.LanguagePython {
				c.relay.close() // The signal wakes only the main thread, which may wait for the others.
			}
			if err := c.sweep(); err != nil {
				return err
			}
			in.stopped = true
			in.thaw()
			again = time.After(interruptGrace / 4)
		case <-giveUp:
			in.close()
			return nil
		case <-in.exited:
			c.replace(in)
			return nil
		}
	}
}

// heed acts on a driver's report, and tells whether the job is done.
func (c *call) heed(r *report) (done bool) {
	switch {
	case r.ID != c.ID:
	case r.Type == "done":
		c.exited = r.Exited
		c.settle(r.execution())
		return true
	case r.Type == "display" && c.displays.Add(r.MIMEType, r.Data, &c.settings.Limits) == nil:
		c.displays.Items[len(c.displays.Items)-1].Data = nil // Only the count is needed here.
		_ = c.out.Write(&protocol.Message{Kind: protocol.Display, ID: c.ID, Blobs: [][]byte{[]byte(r.MIMEType), r.Data}})
	}
	return false
}

// replace ends an interpreter that has died or cannot be kept.
func (c *call) replace(in *interpreter) {
	c.relay.stop()
	if c.done.Outcome == 0 {
		select {
		case <-in.exited: // Its own status says more than our kill would.
		case <-time.After(interruptGrace):
		}
	}
	in.close()
	c.settle(sandbox.Execution{Outcome: sandbox.OutcomeError, ExitCode: in.status, Error: &sandbox.GuestError{
		Name: "InterpreterExit", Message: fmt.Sprintf("the interpreter ended with status %d, and its variables are gone", in.status),
	}})
}

func (r *report) execution() sandbox.Execution {
	done := sandbox.Execution{Outcome: sandbox.OutcomeOK, Value: r.Value, ExitCode: r.ExitCode & 0xff, Error: r.Error}
	if done.ExitCode != 0 || done.Error != nil {
		done.Outcome = sandbox.OutcomeError
	}
	return done
}
