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

// A trial is an Exec that gives the judge a fresh controller for each scenario. The two then talk over
// a socket of their own, so the supervisor has no part in a tick.
type trial struct {
	*call
	judge *judge
}

// runTrial starts the judge, waits until it has checked the scenarios, and plays an episode for each.
func (b *box) runTrial(r request) (*protocol.Message, error) {
	c := &call{box: b, request: r, job: r.ID, deadline: time.Now().Add(r.Timeout), displays: &result.Displays{}}
	t := &trial{call: c}
	scenarios := r.Blobs[1:]
	var err error
	t.judge, err = b.startJudge("play", judgeFiles(r.Trial, scenarios))
	if err != nil {
		return replyFor(err), nil
	}
	defer t.judge.close()
	t.api = b.broker.open(r.ID, b.out)
	// The other language's interpreter is ended, since a controller could use it to leave data for the
	// next.
	if other := b.interpreters[r.Language != sandbox.LanguagePython]; other != nil {
		other.close()
	}
	if m := t.await(nil); m != nil && m.Kind == protocol.Refused {
		return m, nil
	}
	if t.done.Outcome == sandbox.OutcomeTimeout {
		t.done = result.ScenarioCheckTimedOut()
	}
	t.api.close() // A trial has no grants.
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

// await returns the judge's next report, or nil if the call had to be stopped.
//
// controller may be nil. Otherwise await ends it as soon as it fails or exits, and puts the cause in
// the report.
func (t *trial) await(controller *interpreter) *protocol.Message {
	stop, unwatch := t.watch()
	defer unwatch()
	var reports <-chan report
	var exited <-chan struct{}
	if controller != nil {
		reports = controller.reports
		exited = controller.exited
	}
	playing := t.subcall()
	for {
		select {
		case m := <-t.judge.reports:
			if controller != nil && playing.done.Outcome == 0 && hungUp(m) {
				playing.endInterpreter(controller)
			}
			return withExitReason(m, playing.done)
		case result := <-stop:
			t.setResult(result)
			return nil
		case r, ok := <-reports:
			if ok && !playing.handleReport(&r) {
				continue
			}
		case <-exited:
		}
		playing.endInterpreter(controller)
		reports = nil
		exited = nil
		_ = t.sweep() // A child may hold the judge's socket open. If this fails, so does the sweep after the episode.
	}
}

// subcall returns a copy of the call for one job of a controller, so that the job's result does not
// become the trial's.
func (t *trial) subcall() *call {
	subcall := *t.call
	return &subcall
}

// playEpisode plays the next scenario in a new interpreter, and sends its episode to the host.
func (t *trial) playEpisode() error {
	t.dropDeadInterpreters()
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
	m, err := t.runController(in)
	in.close()
	if err := cmp.Or(err, t.sweep()); err != nil {
		return err
	}
	t.stdout.finish()
	t.stderr.finish()
	switch {
	case t.oomKills.rose():
		t.setResult(sandbox.Execution{Outcome: sandbox.OutcomeOutOfMemory})
	case m == nil: // The call was stopped, and has its result.
	case m.Kind != protocol.Episode:
		t.fail(result.SimulatorError, m.Detail)
	default:
		m.ID = t.ID
		return t.out.Write(m)
	}
	return nil
}

// runController loads the source as a cell, has the driver answer the judge, and returns the judge's
// report.
func (t *trial) runController(in *interpreter) (*protocol.Message, error) {
	loading := t.subcall()
	if err := loading.runCell(in); err != nil {
		return nil, err
	}
	outcome := loading.done.Outcome
	switch {
	case outcome == sandbox.OutcomeOK && !loading.exited:
		t.judge.startEpisode(in)
		in.send(job{ID: t.ID, Observation: t.Trial.Observation}.within(&t.settings.Limits))
		return t.await(in), nil
	case outcome == sandbox.OutcomeOK || outcome == sandbox.OutcomeError:
		t.judge.startEpisode(nil)
		return withExitReason(t.await(nil), loading.done), nil
	default:
		t.setResult(sandbox.Execution{Outcome: outcome})
		return nil, nil //nolint:nilnil // The call was stopped, so there is no report.
	}
}

func hungUp(m *protocol.Message) bool {
	return m != nil && m.Episode != nil && m.Episode.Problem == protocol.HungUp
}

// withExitReason replaces the judge's report that a controller hung up with how the controller ended,
// if that is known.
func withExitReason(m *protocol.Message, end sandbox.Execution) *protocol.Message {
	if !hungUp(m) || end.Outcome == 0 {
		return m
	}
	if end.Error == nil || end.Error.Name == "InterpreterExit" {
		m.Episode.Problem = fmt.Sprint("it exited with status ", end.ExitCode)
	} else {
		m.Episode.Problem = result.Clip("it failed with "+end.Error.Name+": "+end.Error.Message, result.MaxProblem)
	}
	return m
}

// overdue sets the call's result if its time is up or it was interrupted, and reports whether the call
// has a result.
func (t *trial) overdue() bool {
	if t.ctx.Err() != nil {
		t.setResult(sandbox.Execution{Outcome: sandbox.OutcomeInterrupted})
	} else if time.Now().After(t.deadline) {
		t.setResult(sandbox.Execution{Outcome: sandbox.OutcomeTimeout})
	}
	return t.done.Outcome != 0
}

func (t *trial) fail(name, message string) {
	t.setResult(sandbox.Execution{
		Outcome: sandbox.OutcomeError,
		Error:   &sandbox.GuestError{Name: name, Message: message},
	})
}
