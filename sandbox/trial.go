package sandbox

import "time"

// A Trial runs a controller against a simulator, once for each scenario, which the controller
// cannot read. It always gets a fresh sandbox. docs/trials.md has the rules.
type Trial struct {
	// Simulator is the name of one of [Description.Simulators].
	Simulator string
	// Language is the language of Controller.
	Language Language
	// Controller is source that defines a function named control.
	Controller string
	Scenarios  []Scenario
	// AnswerTimeout is how long the controller may take for each action, and is rounded up to a
	// millisecond. Zero means a second.
	AnswerTimeout time.Duration
}

// AnswerTimeoutMillis is AnswerTimeout as it is sent and recorded.
func (t *Trial) AnswerTimeoutMillis() int64 { return millis(t.AnswerTimeout) }

// A Scenario sets some of a simulator's parameters, by name. The others keep their defaults.
type Scenario map[string]float64

// A Simulator describes a simulated system that a provider can run trials on.
type Simulator struct {
	Name string
	// SHA256 is the digest of its WebAssembly module.
	SHA256 string
	// Parameters are the names that a [Scenario] may set.
	Parameters []string
	// These name the numbers of each tick. State is what is recorded, Observation is what the controller
	// is shown, and Action is what it answers.
	State, Observation, Action []string
	// Tick is the simulated time between two answers.
	Tick time.Duration
}

// A TrialResult is what came of a [Trial]. The result's artifact of the same index as an episode
// is its trajectory: for each tick, the state and then the action, as little-endian float64.
type TrialResult struct {
	Simulator Simulator
	// Episodes are in the order of the scenarios. They stop short if the call did.
	Episodes []Episode
}

// An Episode is the run of one scenario.
type Episode struct {
	Ending Ending
	// Ticks counts the answers that the simulator took.
	Ticks int
	// Score is given by the simulator. Higher is better.
	Score float64
	// Fingerprint is the SHA-256 of the trajectory.
	Fingerprint string
	// Problem says how the controller was at fault. The controller can choose some of this text.
	Problem string
}

// Ending is how an episode ended.
type Ending int32

// The endings.
const (
	// EndingCompleted means that the episode ran for all of its ticks.
	EndingCompleted Ending = iota + 1
	// EndingFailed means that the simulator ended it early, as when a pole falls.
	EndingFailed
	// EndingFaulted means that the controller threw, stalled, or returned something that is not an action.
	EndingFaulted
)

var endingNames = []string{"none", "completed", "failed", "faulted"}

// String returns the ending's name.
func (e Ending) String() string { return enumName(endingNames, "ending", e) }
