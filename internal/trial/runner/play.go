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

func play(ctx context.Context, from shelf, out *protocol.Writer) error {
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	debug.SetGCPercent(400) // Most of what loading allocates is kept.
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
	patience := judge.AnswerTimeout(&sandbox.Trial{AnswerTimeout: time.Duration(trial.AnswerTimeoutMillis) * time.Millisecond})
	threads.Spare(3)
	err = out.Write(&protocol.Message{Kind: protocol.Done})
	for i := 0; err == nil && i < len(scenarios); i++ {
		err = playOne(ctx, simulator, scenarios[i], patience, out)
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
		if err := consume(protocol.ScenarioFile(len(all)), &scenario); errors.Is(err, fs.ErrNotExist) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		all = append(all, scenario)
	}
}

func playOne(ctx context.Context, simulator *judge.Simulator, scenario sandbox.Scenario, patience time.Duration, out *protocol.Writer) error {
	game, err := simulator.Start(ctx, scenario)
	if err != nil {
		return err
	}
	controller, err := nextLine()
	if err == nil {
		// It stays open until the episode is reported, or the controller's end could come first.
		defer controller.close()
		err = controller.greet(patience)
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
