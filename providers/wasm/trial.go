package wasm

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs/snapshot"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/result"
	"github.com/plimsoll-sandbox/plimsoll/internal/trial/judge"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm/internal/memfs"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// controllerFile is named as the first cell of any sandbox is.
const controllerFile = "cell-1"

// A trial is one in progress. The simulator and the scenarios stay in the host: all that reaches
// the controller's interpreter is what observe writes, and all that comes back is given to act.
type trial struct {
	backend   *backend
	call      sandbox.Call
	simulator *judge.Simulator
	deadline  time.Time
	script    string
	// unparsed is the controller's syntax error, if it has one.
	unparsed sandbox.Execution
	game     *judge.Game
}

func (b *backend) runTrial(ctx context.Context, call sandbox.Call) (done sandbox.Execution, err error) {
	asked := call.Request.Trial
	t := &trial{backend: b, call: call}
	if b.closed {
		err = errClosed
	} else {
		t.simulator, err = b.simulators.Compiled(ctx, asked.Simulator)
	}
	if err != nil {
		return done, &sandbox.Refusal{Reason: sandbox.ReasonEnvironment, Err: err}
	}
	t.deadline = time.Now().Add(call.Timeout)
	limited, cancel := context.WithDeadline(ctx, t.deadline)
	defer cancel()

	var episodes result.Episodes
	done.Outcome = sandbox.OutcomeOK
	err = t.simulator.Check(limited, asked.Scenarios, b.limits.FileBytes)
	checked := err == nil
	if checked {
		t.script, t.unparsed, err = b.preparer.Cell(ctx, t.deadline, &sandbox.Request{Language: asked.Language, Code: asked.Controller}, controllerFile)
	}
	for i := 0; i < len(asked.Scenarios) && err == nil && done.Outcome == sandbox.OutcomeOK; i++ {
		done.Outcome, err = t.play(ctx, limited, asked.Scenarios[i], &episodes)
	}
	// The end of the call's time also stops the simulator, which is not at fault if it shared that time.
	switch {
	case err == nil:
	case ctx.Err() != nil:
		done.Outcome = sandbox.OutcomeInterrupted
	case limited.Err() != nil && !checked:
		done = result.ScenarioCheckTimedOut()
	case limited.Err() != nil:
		done.Outcome = sandbox.OutcomeTimeout
	case errors.As(err, new(simulatorError)):
		done = sandbox.Execution{Outcome: sandbox.OutcomeError, Error: &sandbox.GuestError{Name: result.SimulatorError, Message: err.Error()}}
	default:
		return done, err
	}
	return episodes.Finish(t.simulator.Simulator, done), nil
}

// A simulatorError ends the call with a result, where a failure of the host would lose it.
type simulatorError struct{ error }

// play runs a game to its end. Any outcome but OK ends the whole call, without this episode.
func (t *trial) play(ctx, limited context.Context, scenario sandbox.Scenario, episodes *result.Episodes) (_ sandbox.Outcome, err error) {
	if t.game, err = t.simulator.Start(limited, scenario); err != nil {
		return sandbox.OutcomeOK, simulatorError{err}
	}
	done, err := t.control(ctx)
	late := done.Outcome == sandbox.OutcomeTimeout && time.Now().Before(t.deadline)
	switch {
	case err != nil, t.game.Over():
	case late:
		t.game.Fault(fmt.Sprintf("it did not answer within %s", judge.AnswerTimeout(t.call.Request.Trial)))
	case done.Outcome != sandbox.OutcomeOK && done.Outcome != sandbox.OutcomeError:
		_, _, _ = t.game.End()
		return done.Outcome, nil
	case done.Error != nil:
		t.game.Fault("it threw " + strings.TrimSuffix(done.Error.Name+": "+done.Error.Message, ": "))
	default:
		t.game.Fault(fmt.Sprintf("it exited with status %d", done.ExitCode))
	}
	episode, trajectory, endErr := t.game.End()
	if err == nil && endErr != nil {
		err = simulatorError{endErr}
	}
	if err == nil {
		episodes.Add(episode, trajectory)
	}
	return sandbox.OutcomeOK, err
}

// control runs the controller, with an interpreter and files that are new.
func (t *trial) control(ctx context.Context) (sandbox.Execution, error) {
	if t.unparsed.Outcome != 0 {
		return t.unparsed, nil
	}
	vm, err := t.backend.runtimes.current.NewVM(&snapshot.Delta{})
	if err != nil {
		return sandbox.Execution{}, fmt.Errorf("starting an interpreter: %w", err)
	}
	defer vm.Close()
	limits := &t.backend.limits
	r := &cellRun{ctx: ctx, vm: vm, call: t.call, deadline: t.deadline, limits: limits, line: t.backend.line, files: &memfs.FS{Limit: limits.DiskBytes}, trial: t}
	done, _ := r.execute(t.script, controllerFile)
	return done, nil
}

// inTrial is [inCell] for the functions that only a trial has.
func inTrial(function func(*cellRun, quickjs.Args) any) quickjs.HostFunc {
	return inCell(func(r *cellRun, a quickjs.Args) (any, error) {
		if r.trial == nil || r.Poll() { // A late answer counts for nothing.
			a.VM.PollSoon()
			return nil, nil
		}
		result := function(r, a)
		if r.trial.game.Over() {
			r.settle(sandbox.Execution{Outcome: sandbox.OutcomeOK})
			a.VM.PollSoon()
		}
		return result, nil
	})
}

// observe starts the clock for an answer.
func (r *cellRun) observe(a quickjs.Args) any {
	a.View(0, func(into []byte) { _, _ = binary.Encode(into, binary.LittleEndian, r.trial.game.Observation()) })
	if r.deadline = time.Now().Add(judge.AnswerTimeout(r.call.Request.Trial)); r.deadline.After(r.trial.deadline) {
		r.deadline = r.trial.deadline
	}
	return true
}

func (r *cellRun) act(a quickjs.Args) any {
	action := make([]float64, len(r.trial.simulator.Action))
	a.View(0, func(numbers []byte) {
		if _, err := binary.Decode(numbers, binary.LittleEndian, action); err != nil {
			action = nil
		}
	})
	r.trial.game.Act(action)
	r.deadline = r.trial.deadline // The simulator's time is not the controller's.
	return nil
}

func (r *cellRun) fault(a quickjs.Args) any {
	r.trial.game.Fault(a.Text(0))
	return nil
}
