//go:build linux

package supervisor

import (
	"context"
	"io"
	"os"
	"os/exec"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func TestExitStatusIsAShells(t *testing.T) {
	for script, want := range map[string]int{"exit 0": 0, "exit 3": 3, "kill -TERM $$": 143, "kill -KILL $$": 137} {
		ctx, cancel := context.WithTimeout(t.Context(), waitTime)
		cmd := exec.CommandContext(ctx, "/bin/sh", "-c", script)
		_ = cmd.Run()
		cancel()
		if cmd.ProcessState == nil || exitStatus(cmd.ProcessState) != want {
			t.Errorf("%q gave %v, want status %d", script, cmd.ProcessState, want)
		}
	}
	if got := exitStatus(nil); got != 137 {
		t.Errorf("a process that a sweep reaped gave %d", got)
	}
}

// testCall returns call 1 of a box that has no processes.
func testCall() *call {
	b := &box{
		settings:     &protocol.Settings{Limits: sandbox.Limits{}.WithDefaults()},
		out:          protocol.NewWriter(io.Discard),
		interpreters: map[bool]*interpreter{},
		oomKills:     &oomCounter{},
	}
	return &call{box: b, job: 1, request: request{Message: &protocol.Message{ID: 1}}, api: b.broker.open(1, b.out)}
}

// exitedInterpreter has run a cell, and ended with that status.
func exitedInterpreter(status int) *interpreter {
	exited := make(chan struct{})
	close(exited)
	return &interpreter{process: &process{exited: exited, status: status}, cells: 1}
}

func TestAKillIsOutOfMemoryOnlyIfTheKernelCountedIt(t *testing.T) {
	const killed = 128 + int(unix.SIGKILL)
	for _, want := range []struct {
		status  int
		events  string
		outcome sandbox.Outcome
	}{
		{killed, "oom 9\noom_kill 2\n", sandbox.OutcomeOutOfMemory},
		{killed, "oom 9\noom_kill 1\n", sandbox.OutcomeError},
		{1, "oom 9\noom_kill 2\n", sandbox.OutcomeError},
	} {
		c := testCall()
		events := t.TempDir() + "/memory.events"
		put(t, events, "oom 1\noom_kill 1\n")
		file, err := os.Open(events)
		must(t, err)
		c.oomKills.file = file
		c.oomKills.rose()

		put(t, events, want.events)
		in := exitedInterpreter(want.status)
		c.endInterpreter(in)
		m := c.reply(false, in)
		if m.Outcome != want.outcome || m.Kept || (m.Outcome == sandbox.OutcomeError && m.ExitCode != want.status) {
			t.Errorf("%+v gave %+v", want, m)
		}
		must(t, file.Close())
	}
}

func TestOnlyAnInterpreterThatRanACellHasVariablesToLose(t *testing.T) {
	for cells, wantKept := range map[int]bool{0: true, 1: false} {
		c := testCall()
		other := exitedInterpreter(0)
		other.cells = cells
		c.interpreters[true] = other
		if m := c.reply(true, nil); m.Kept != wantKept || m.Outcome != sandbox.OutcomeOK || len(c.interpreters) > 0 {
			t.Errorf("after %d cells it gave %+v, and has %d interpreters", cells, m, len(c.interpreters))
		}
	}
}

func TestADriversReportDecidesOnlyItsOwnUndecidedCall(t *testing.T) {
	for name, want := range map[string]struct {
		before   sandbox.Outcome
		report   report
		outcome  sandbox.Outcome
		exitCode int
	}{
		"a value":        {0, report{Type: "done", ID: 1}, sandbox.OutcomeOK, 0},
		"an error":       {0, report{Type: "done", ID: 1, Error: &sandbox.GuestError{}}, sandbox.OutcomeError, 0},
		"an exit code":   {0, report{Type: "done", ID: 1, ExitCode: 259}, sandbox.OutcomeError, 3},
		"another call's": {0, report{Type: "done", ID: 2}, 0, 0},
		"no known type":  {0, report{Type: "ready", ID: 1}, 0, 0},
		"too late":       {sandbox.OutcomeTimeout, report{Type: "done", ID: 1}, sandbox.OutcomeTimeout, 0},
	} {
		c := testCall()
		c.done.Outcome = want.before
		done := c.handleReport(&want.report)
		if done != (want.outcome != 0) || c.done.Outcome != want.outcome || c.done.ExitCode != want.exitCode {
			t.Errorf("%s gave %t, %+v", name, done, c.done)
		}
	}
}

func TestTheWatchStopsACallAtItsDeadlineOrOnAnInterrupt(t *testing.T) {
	const timeout = 10 * time.Second
	for interruptAfter, want := range map[time.Duration]sandbox.Outcome{
		time.Second: sandbox.OutcomeInterrupted,
		time.Hour:   sandbox.OutcomeTimeout,
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			c := testCall()
			c.deadline = start.Add(timeout)
			c.ctx, c.interrupt = context.WithTimeout(t.Context(), interruptAfter)
			defer c.interrupt()
			stop, unwatch := c.watch()
			defer unwatch()
			got := <-stop
			if got.Outcome != want || time.Since(start) != min(interruptAfter, timeout) {
				t.Errorf("got %s after %s, want %s", got.Outcome, time.Since(start), want)
			}
		})
	}
}
