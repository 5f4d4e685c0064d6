package sandbox

import "time"

// A Result is what came of a call that reached a sandbox. Code that throws, times
// out or is interrupted still has a Result, with its output so far and a record.
type Result struct {
	RequestID string
	Provider  string
	Isolation Isolation
	Evidence  Evidence

	Outcome Outcome
	// ExitCode is the code's own, or else 0 for success, 1 for an error, 124 for a
	// timeout, 125 for a lost call, 130 for an interrupt and 137 for lack of memory.
	ExitCode int
	// Value is the last expression, printed. It is empty if there is none.
	Value string
	// Error is nil when Outcome is OutcomeOK.
	Error          *GuestError
	Stdout, Stderr Output
	Displays       []Display
	// Steps has one item for each step of a project that was started.
	Steps []Step
	// Artifacts has one for each that the project named, or each episode of a trial, unless the sandbox was lost.
	Artifacts []Artifact
	// Trial is nil unless the request was one, and may be if the sandbox was lost.
	Trial *TrialResult
	// Calls are the code's API calls, allowed or refused, in the order that it made them.
	Calls []BrokeredCall
	// CallsTotal counts them. Refusals long after a budget was spent are only counted.
	CallsTotal int64
	// Streamed is nil unless [Request.OnOutput] fell behind and missed output.
	Streamed *Streamed

	Started  time.Time
	Duration time.Duration

	State  State
	Record Record
}

// TimedOut reports whether the code was stopped at its time limit.
func (r Result) TimedOut() bool { return r.Outcome == OutcomeTimeout }

// Truncated reports whether either stream was cut.
func (r Result) Truncated() bool { return r.Stdout.Truncated() || r.Stderr.Truncated() }

// Outcome is how a call ended.
type Outcome int32

// The outcomes.
const (
	OutcomeOK Outcome = iota + 1
	OutcomeError
	OutcomeTimeout
	OutcomeOutOfMemory
	OutcomeInterrupted
	// OutcomeLost means that the sandbox failed after the code was handed over.
	OutcomeLost
)

var outcomeNames = []string{"none", "ok", "error", "timeout", "out_of_memory", "interrupted", "lost"}

// String returns the outcome's name.
func (o Outcome) String() string { return enumName(outcomeNames, "outcome", o) }

// GuestError describes why the code failed. The code can choose this text, so
// trust [Result.Outcome] instead.
type GuestError struct {
	Name, Message, Stack string
}

// A Display is one piece of rich output, such as a figure.
type Display struct {
	MIMEType string
	Data     []byte
}

// A Step is how one step of a project ended.
type Step struct {
	// ExitCode is 128 plus the signal's number for a step that was killed.
	ExitCode int
}

// An Artifact is a file that a project asked for.
type Artifact struct {
	Path    string
	Content []byte
	// Problem says why there is no Content. It is empty if the file was read.
	Problem string
}

// State says what a call found and what it left for the next.
type State struct {
	// FreshInterpreter means that the call started with no earlier variables.
	FreshInterpreter bool
	// StateKept means that the interpreter's variables are there for the next call.
	StateKept bool
	// FilesPersist means that the work directory is there for the next call.
	FilesPersist bool
	// RolledBack means that variables and files are as they were before this call.
	RolledBack bool
}

// A Record is a call's receipt. Package record makes and checks it. Every digest is
// lower-case hex.
type Record struct {
	// Sequence is the place in the session's chain, from 1. It is 0 outside a session.
	Sequence       uint64
	SessionSHA256  string
	PreviousSHA256 string
	// SHA256 covers all the sections.
	SHA256   string
	Sections []Section
	// Origin is set in the first record of a fork.
	Origin Origin
}

// An Origin names the record that a fork was copied at. The zero Origin is none.
type Origin struct {
	SessionSHA256 string
	// Sequence and SHA256 are zero if that session's chain was empty.
	Sequence uint64
	SHA256   string
}

// A Section is the digest of one named part of a call.
type Section struct {
	Name, SHA256 string
}
