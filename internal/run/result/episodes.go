package result

import (
	"fmt"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// SimulatorError is the error name of a trial that failed through its simulator, and not through the
// controller.
const SimulatorError = "SimulatorError"

// ScenarioCheckTimedOut is the result of a trial whose time ended before any controller was loaded.
func ScenarioCheckTimedOut() sandbox.Execution {
	return sandbox.Execution{
		Outcome: sandbox.OutcomeTimeout,
		Error: &sandbox.GuestError{
			Name:    SimulatorError,
			Message: "the simulator used up the call's time in checking the scenarios",
		},
	}
}

// Episodes gathers a trial's result, in the same shape on every provider.
type Episodes struct {
	result    sandbox.TrialResult
	artifacts []sandbox.Artifact
}

// Add takes the next scenario's episode.
func (e *Episodes) Add(episode sandbox.Episode, trajectory []byte) {
	e.result.Episodes = append(e.result.Episodes, episode)
	path := fmt.Sprintf("trajectory-%d.f64", len(e.result.Episodes))
	e.artifacts = append(e.artifacts, sandbox.Artifact{Path: path, Content: trajectory})
}

// Finish returns done with the episodes added. If the controller was at fault in any, an OK outcome
// becomes an error that names the first.
func (e *Episodes) Finish(simulator sandbox.Simulator, done sandbox.Execution) sandbox.Execution {
	e.result.Simulator = simulator
	done.Trial = &e.result
	done.Artifacts = e.artifacts
	for i, episode := range e.result.Episodes {
		if episode.Ending == sandbox.EndingFaulted && done.Outcome == sandbox.OutcomeOK {
			done.Outcome = sandbox.OutcomeError
			done.Error = &sandbox.GuestError{
				Name:    "ControllerFault",
				Message: fmt.Sprintf("scenario %d, after %d ticks: %s", i+1, episode.Ticks, episode.Problem),
			}
		}
	}
	return done
}

// MaxProblem is the length in bytes to which an episode's problem is clipped.
const MaxProblem = 2048
