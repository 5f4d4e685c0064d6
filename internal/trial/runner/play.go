//go:build linux

package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"runtime/debug"
	"time"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/threads"
	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/trial/judge"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// play is `plimsoll-judge play`. It reads and deletes the trial's files, checks the scenarios, and
// reports an episode for each.
func play(ctx context.Context, from simulatorDir, out *protocol.Writer) error {
	// This keeps other processes from reading the scenarios out of this one's memory.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	debug.SetGCPercent(400) // Collecting during the load would be wasted: most of what it allocates is kept.
	var trial protocol.Trial
	if err := consume(protocol.TrialFile, &trial); err != nil {
		return err
	}
	scenarios, err := consumeScenarios()
	if err != nil {
		return err
	}
	simulator, err := from.load(ctx, trial.Simulator)
	if err != nil {
		return err
	}
	debug.SetGCPercent(100)
	if err := simulator.Check(ctx, scenarios, trial.Room); err != nil {
		return err
	}
	timeout := judge.AnswerTimeout(&sandbox.Trial{AnswerTimeout: time.Duration(trial.AnswerTimeoutMillis) * time.Millisecond})
	threads.Spare(3)
	err = out.Write(&protocol.Message{Kind: protocol.Done})
	for i := 0; err == nil && i < len(scenarios); i++ {
		err = playOne(ctx, simulator, scenarios[i], timeout, out)
	}
	return err
}

// consume reads a file of JSON, and deletes it.
func consume(name string, into any) error {
	content, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	return cmp.Or(os.Remove(name), json.Unmarshal(content, into))
}

func consumeScenarios() (all []sandbox.Scenario, _ error) {
	for {
		var scenario sandbox.Scenario
		err := consume(protocol.ScenarioFile(len(all)), &scenario)
		if errors.Is(err, fs.ErrNotExist) {
			return all, nil
		}
		if err != nil {
			return nil, err
		}
		all = append(all, scenario)
	}
}

// playOne plays one episode and reports it. A controller's failure is part of the episode, and is not
// an error.
func playOne(ctx context.Context, simulator *judge.Simulator, scenario sandbox.Scenario, timeout time.Duration, out *protocol.Writer) error {
	game, err := simulator.Start(ctx, scenario)
	if err != nil {
		return err
	}
	controller, err := nextController()
	if err == nil {
		// The socket stays open until the episode is reported. Otherwise the supervisor could see the
		// controller end first, and take that for a failure.
		defer controller.close()
		err = controller.awaitReady(timeout)
	}
	for err == nil && !game.Over() {
		var action []float64
		if action, err = controller.ask(game.Observation()); err == nil {
			game.Act(action)
		}
	}
	if err != nil {
		game.Fault(err.Error())
	}
	episode, trajectory, err := game.End()
	if err != nil {
		return err
	}
	return out.Write(&protocol.Message{Kind: protocol.Episode, Episode: &episode, Blobs: [][]byte{trajectory}})
}
