package sandbox

import "time"

// A Result is what came of a call that reached a sandbox. Code that throws, times
// out or is interrupted still has a Result, with its output so far and a record.
type Result struct {
	// RequestID is [Request.ID], or the random ID that the request was given.
	RequestID string
	// Provider, Isolation and Evidence say where the code ran.
	Provider  string
	Isolation Isolation
	Evidence  Evidence

	// Outcome says how the call ended. Check it: Run returns no error for code that fails.
	Outcome Outcome
	// ExitCode is the code's own, or else 0 for success, 1 for an error, 124 for a
	// timeout, 125 for a lost call, 130 for an interrupt and 137 for lack of memory.
	ExitCode int
	// Value is the last expression, printed. It is empty if there is none.
	Value string
	// Error is nil when Outcome is OutcomeOK or OutcomePaused.
	Error          *GuestError
	Stdout, Stderr Output
	// Displays are the code's rich output, in order.
	Displays []Display
	// Steps has one item for each step of a project that was started.
	Steps []Step
	// Artifacts has one item for each file that the project named, or for each episode of a trial. It is
	// empty if the sandbox was lost.
	Artifacts []Artifact
	// Files are those that the code made, changed or removed in a session, sorted by path. A file whose
	// content is as it was, or as the request wrote it, is not listed. For a rewind, they are those that it changed.
	Files []FileChange
	// FilesTotal counts them. It exceeds len(Files) if there are more than [Limits.Files].
	FilesTotal int64
	// Trial is set if the request was a trial, though it may be nil if the sandbox was lost.
	Trial *TrialResult
	// Calls are the code's API calls, allowed or refused, in the order that it made them.
	Calls []BrokeredCall
	// CallsTotal counts the API calls. It can exceed len(Calls), because calls that are refused long after
	// a budget was spent are counted but not listed.
	CallsTotal int64
	// Pending is what the cell waits for, in the order that it asked, if Outcome is OutcomePaused.
	Pending []PendingCall
	// Lasting are the calls that a rewind could not undo, in the order that they were made. LastingTotal counts
	// them, and exceeds len(Lasting) if there are more than [Limits.Files].
	Lasting      []LastingCall
	LastingTotal int64

	// Streamed is nil unless [Request.OnOutput] fell behind and missed output.
	Streamed *Streamed

	// Started and Duration time the call in its sandbox, to the microsecond. Waiting for a turn is not
	// counted.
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
	// OutcomeOK means that the code ran to its end.
	OutcomeOK Outcome = iota + 1
	// OutcomeError means that the code threw or exited with a failure.
	OutcomeError
	// OutcomeTimeout means that the code was stopped at its time limit.
	OutcomeTimeout
	// OutcomeOutOfMemory means that the code was stopped at its memory limit.
	OutcomeOutOfMemory
	// OutcomeInterrupted means that the call was cancelled while the code ran.
	OutcomeInterrupted
	// OutcomeLost means that the sandbox or the daemon failed during the call. The code may have run.
	OutcomeLost
	// OutcomePaused means that the cell waits for a [Resume]. Only a request with Pausable or Resume can end so.
	OutcomePaused
)

var outcomeNames = []string{"none", "ok", "error", "timeout", "out_of_memory", "interrupted", "lost", "paused"}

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
	// Text is the same as plain text, for a reader such as a model. A table has it, and most displays do not.
	Text string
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
	// FreshInterpreter means that the call started with no earlier variables. For a rewind, it means that the next
	// call will.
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
	Sequence uint64
	// SessionSHA256 is the hash of the session's ID. It is empty outside a session.
	SessionSHA256 string
	// PreviousSHA256 is the digest of the record before this one. It is empty for the first.
	PreviousSHA256 string
	// SHA256 is the record's own digest, which covers all the sections.
	SHA256 string
	// Sections are sorted by name.
	Sections []Section
	// Origin is set in the first record of a fork.
	Origin Origin
}

// An Origin names the record that a fork was copied at. The zero Origin is none.
type Origin struct {
	// SessionSHA256 is the hash of the ID of the session that was copied.
	SessionSHA256 string
	// Sequence and SHA256 are zero if that session's chain was empty.
	Sequence uint64
	SHA256   string
}

// A Section is the digest of one named aspect of a call, such as its code or its output.
type Section struct {
	Name, SHA256 string
}
