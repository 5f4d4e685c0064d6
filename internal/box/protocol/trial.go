package protocol

import "strconv"

// A Trial describes a trial without its scenarios, so it holds nothing that must be kept from the
// controller.
type Trial struct {
	Simulator   string
	Observation []string
	// AnswerTimeoutMillis is zero for the default.
	AnswerTimeoutMillis int64
	// Room is the most bytes that all the trajectories together may have.
	Room int64
}

// The judge's descriptors.
const (
	// JudgeReports is where the judge writes its frames. First comes Done or Refused, once it has deleted
	// and checked the scenarios. Then comes an Episode for each, or Refused if the simulator fails.
	JudgeReports = 3
	// JudgeSockets is where the judge reads one message for each scenario. The message carries the socket
	// to that scenario's controller, or no socket if the controller did not load.
	JudgeSockets = 4
)

// TrialFile is the name of a [Trial], as JSON, in the judge's directory.
const TrialFile = "trial"

// ScenarioFile is the name of a scenario, as JSON, in the judge's directory.
func ScenarioFile(index int) string { return "scenario-" + strconv.Itoa(index) }

// HungUp is the problem that the judge reports when a controller's socket closes. The supervisor
// replaces it with the cause, if it knows that.
const HungUp = "it exited, or closed its line to the judge"
