package wasm

// This file runs a trial: for each scenario, a fresh interpreter runs the controller against the
// simulator.

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/cell"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs/snapshot"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/result"
	"github.com/plimsoll-sandbox/plimsoll/internal/trial/judge"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm/internal/memfs"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// controllerFile is the controller's name in stack traces, the same as any sandbox's first cell.
const controllerFile = "cell-1"

// A trial is the state of a trial in progress. The simulator and the scenarios stay in the host. The
// controller's interpreter sees only what observe writes, and answers only through act.
type trial struct {
	backend   *backend
	call      sandbox.Call
	memory    *memoryUse
	simulator *judge.Simulator
	deadline  time.Time
	script    string
	// parseFailure has an outcome if the controller could not be parsed.
	parseFailure sandbox.Execution
	// game is the scenario that is being played.
	game *judge.Game
}

// runTrial plays the request's scenarios in order. A controller's faults go into its episodes, and do
// not make the call fail.
func (b *backend) runTrial(ctx context.Context, call sandbox.Call, memory *memoryUse) (done sandbox.Execution, err error) {
	asked := call.Request.Trial
	t := &trial{backend: b, call: call, memory: memory}
	// The simulator's memory and the trajectories can each be about as large as a call's files.
	if err := admit.Reserve(ctx, 2*b.limits.FileBytes+cell.ParsingBytes(len(asked.Controller)), admit.BeforeCode); err != nil {
		return done, err
	}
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
		controller := &sandbox.Request{Language: asked.Language, Code: asked.Controller}
		t.script, t.parseFailure, err = b.preparer.Cell(ctx, t.deadline, controller, controllerFile)
	}
	for _, scenario := range asked.Scenarios {
		if err != nil || done.Outcome != sandbox.OutcomeOK {
			break
		}
		done.Outcome, err = t.play(ctx, limited, scenario, &episodes)
	}
	// An interrupt or a timeout also makes the simulator fail, so those are checked before it is blamed.
	switch {
	case err == nil:
	case ctx.Err() != nil:
		done.Outcome = sandbox.OutcomeInterrupted
	case limited.Err() != nil && !checked:
		done = result.ScenarioCheckTimedOut()
	case limited.Err() != nil:
		done.Outcome = sandbox.OutcomeTimeout
	case errors.As(err, new(simulatorError)):
		done = failure(result.SimulatorError, err.Error())
	default:
		return done, err
	}
	return episodes.Finish(t.simulator.Simulator, done), nil
}

// A simulatorError is the simulator's own failure, which ends the call with the outcome "error". Any
// other error is the host's, and is returned as one.
type simulatorError struct{ error }

// play runs one scenario, and adds its episode. Any outcome but OK ends the whole call, without this
// episode. limited is ctx with the call's deadline.
func (t *trial) play(ctx, limited context.Context, scenario sandbox.Scenario, episodes *result.Episodes) (_ sandbox.Outcome, err error) {
	t.game, err = t.simulator.Start(limited, scenario)
	if err != nil {
		return sandbox.OutcomeOK, simulatorError{err}
	}
	done, err := t.runController(ctx)
	// A timeout before the call's own deadline is that of a single answer.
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

// runController runs the controller for one scenario, with a new interpreter and no files.
func (t *trial) runController(ctx context.Context) (sandbox.Execution, error) {
	if t.parseFailure.Outcome != 0 {
		return t.parseFailure, nil
	}
	vm, err := t.backend.runtimes.current.NewVM(&snapshot.Delta{})
	if err != nil {
		return sandbox.Execution{}, fmt.Errorf("starting an interpreter: %w", err)
	}
	defer vm.Close()
	limits := &t.backend.limits
	r := &cellRun{
		ctx:        ctx,
		vm:         vm,
		call:       t.call,
		deadline:   t.deadline,
		limits:     limits,
		yieldQueue: t.backend.yieldQueue,
		files:      &memfs.FS{Limit: limits.DiskBytes},
		memory:     t.memory,
		packages:   t.backend.packages,
		preparer:   &t.backend.preparer,
		trial:      t,
	}
	done, _ := r.execute(t.script, controllerFile)
	return done, nil
}

// inTrial is [inCell] for the host functions of a trial. It ends the cell when the game is over.
func inTrial(function func(*cellRun, quickjs.Args) any) quickjs.HostFunc {
	return inCell(func(r *cellRun, a quickjs.Args) (any, error) {
		// Poll checks the deadline, so that a late answer is never acted on.
		if r.trial == nil || r.Poll() {
			a.VM.PollSoon()
			return nil, nil
		}
		result := function(r, a)
		if r.trial.game.Over() {
			r.finish(sandbox.Execution{Outcome: sandbox.OutcomeOK})
			a.VM.PollSoon()
		}
		return result, nil
	})
}

// observe writes the observation into the guest's array, and starts the clock for the answer.
func (r *cellRun) observe(a quickjs.Args) any {
	a.View(0, func(into []byte) { _, _ = binary.Encode(into, binary.LittleEndian, r.trial.game.Observation()) })
	r.deadline = time.Now().Add(judge.AnswerTimeout(r.call.Request.Trial))
	if r.deadline.After(r.trial.deadline) {
		r.deadline = r.trial.deadline
	}
	return true
}

// act gives the controller's answer to the simulator, and stops the answer's clock.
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
