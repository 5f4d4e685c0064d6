//go:build linux

package supervisor

import (
	"cmp"
	"fmt"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/result"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A trial is an Exec that gives the judge a fresh controller for each scenario. The two then
// speak to each other directly.
type trial struct {
	*call
	judge *judge
}

func (b *box) runTrial(r request) (*protocol.Message, error) {
	t := &trial{call: &call{box: b, request: r, deadline: time.Now().Add(r.Timeout), displays: &result.Displays{}}}
	scenarios := r.Blobs[1:]
	var err error
	if t.judge, err = b.startJudge("play", judgeFiles(r.Trial, scenarios)); err != nil {
		return outcomeOf(err), nil
	}
	defer t.judge.close()
	t.relay = b.switchboard.open(r.ID, b.out)
	// A controller could leave a note for the next in the other interpreter.
	if other := b.interpreters[r.Language != sandbox.LanguagePython]; other != nil {
		other.close()
	}
	if m := t.await(nil); m != nil && m.Kind == protocol.Refused {
		return m, nil
	}
	if t.done.Outcome == sandbox.OutcomeTimeout {
		t.done = result.ScenarioCheckTimedOut()
	}
	t.relay.close() // A trial has no grants.
	for i := 0; i < len(scenarios) && t.done.Outcome == 0; i++ {
		if i > 0 {
			t.wipe()
		}
		if err := t.playEpisode(); err != nil {
			return nil, err
		}
	}
	return t.reply(true, nil), nil
}

// await returns the judge's next report, or nil if the call had to be stopped. If it is given a
// controller, it ends that once it has stopped playing, and the report says why.
func (t *trial) await(controller *interpreter) *protocol.Message {
	stop, unwatch := t.watch()
	defer unwatch()
	var reports <-chan report
	var exited <-chan struct{}
	if controller != nil {
		reports, exited = controller.reports, controller.exited
	}
	playing := t.part()
	for {
		select {
		case m := <-t.judge.reports:
			if controller != nil && playing.done.Outcome == 0 && hungUp(m) {
				playing.replace(controller)
			}
			return explain(m, playing.done)
		case result := <-stop:
			t.settle(result)
			return nil
		case r, ok := <-reports:
			if ok && !playing.heed(&r) {
				continue
			}
		case <-exited:
		}
		playing.replace(controller)
		reports, exited = nil, nil
		_ = t.sweep() // A child may hold the line open. The sweep after the episode reports a failure.
	}
}

// part returns a call for one job of a controller, whose fate is not the trial's.
func (t *trial) part() *call {
	part := *t.call
	return &part
}

func (t *trial) playEpisode() error {
	t.bury()
	if t.overdue() {
		return nil
	}
	in, err := t.interpreter(t.Language)
	if err != nil {
		t.fail("ControllerError", err.Error())
		return nil
	}
	t.stdout.assign(t.ID)
	t.stderr.assign(t.ID)
	m, err := t.control(in)
	in.close()
	if err := cmp.Or(err, t.sweep()); err != nil {
		return err
	}
	t.stdout.finish()
	t.stderr.finish()
	switch {
	case t.oomKills.rose():
		t.settle(sandbox.Execution{Outcome: sandbox.OutcomeOutOfMemory})
	case m == nil:
	case m.Kind != protocol.Episode:
		t.fail(result.SimulatorError, m.Detail)
	default:
		m.ID = t.ID
		return t.out.Write(m)
	}
	return nil
}

// control loads the source as a cell, and then has the driver answer the judge.
func (t *trial) control(in *interpreter) (*protocol.Message, error) {
	t.cells = 0
	loading := t.part()
	if err := loading.runCell(in); err != nil {
		return nil, err
	}
	switch outcome := loading.done.Outcome; {
	case outcome == sandbox.OutcomeOK && !loading.exited:
		t.judge.seat(in)
		in.send(job{ID: t.ID, Observation: t.Trial.Observation}.within(&t.settings.Limits))
		return t.await(in), nil
	case outcome == sandbox.OutcomeOK || outcome == sandbox.OutcomeError:
		t.judge.seat(nil)
		return explain(t.await(nil), loading.done), nil
	default:
		t.settle(sandbox.Execution{Outcome: outcome})
		return nil, nil //nolint:nilnil // The call was stopped, so there is no report.
	}
}

func hungUp(m *protocol.Message) bool {
	return m != nil && m.Episode != nil && m.Episode.Problem == protocol.HungUp
}

// explain puts how a controller ended in place of the judge's word that it did.
func explain(m *protocol.Message, end sandbox.Execution) *protocol.Message {
	switch {
	case !hungUp(m) || end.Outcome == 0:
	case end.Error == nil || end.Error.Name == "InterpreterExit":
		m.Episode.Problem = fmt.Sprint("it exited with status ", end.ExitCode)
	default:
		m.Episode.Problem = result.Clip("it failed with "+end.Error.Name+": "+end.Error.Message, protocol.MaxProblem)
	}
	return m
}

// overdue settles the call if its time is up or it was interrupted, and reports whether it is over.
func (t *trial) overdue() bool {
	if t.ctx.Err() != nil {
		t.settle(sandbox.Execution{Outcome: sandbox.OutcomeInterrupted})
	} else if time.Now().After(t.deadline) {
		t.settle(sandbox.Execution{Outcome: sandbox.OutcomeTimeout})
	}
	return t.done.Outcome != 0
}

func (t *trial) fail(name, message string) {
	t.settle(sandbox.Execution{Outcome: sandbox.OutcomeError, Error: &sandbox.GuestError{Name: name, Message: message}})
}
