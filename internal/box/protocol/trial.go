package protocol

import "strconv"

// A Trial is the part of an Exec that is no secret from the controller.
type Trial struct {
	Simulator   string
	Observation []string
	// AnswerTimeoutMillis is zero for the default.
	AnswerTimeoutMillis int64
	// Room is for all the trajectories, in bytes.
	Room int64
}

// The judge's descriptors.
const (
	// JudgeReports takes its frames: Done or Refused once it has deleted and checked the
	// scenarios, then an Episode for each, or Refused if the simulator fails.
	JudgeReports = 3
	// JudgeLines gives one message for each scenario, with the socket to its controller,
	// or with none if that did not load.
	JudgeLines = 4
)

// TrialFile is the name of a [Trial], as JSON, in the judge's directory.
const TrialFile = "trial"

// ScenarioFile is the name of a scenario, as JSON, in the judge's directory.
func ScenarioFile(index int) string { return "scenario-" + strconv.Itoa(index) }

// MaxProblem is where an episode's problem is cut.
const MaxProblem = 2048

// HungUp is the problem of a controller whose socket closed. The supervisor may know why.
const HungUp = "it exited, or closed its line to the judge"
