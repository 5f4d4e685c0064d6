package sandbox

import (
	"context"
	"io"
	"time"
)

// A Provider is a started backend, which has proved that it works by running code. Packages such as wasm
// and docker make one.
type Provider struct {
	// Sandbox runs each call in a fresh sandbox, which is used once.
	Sandbox Sandbox
	// Backend is for packages sessions and server. Do not make calls on it directly: they would be checked
	// against no floor, and get no record.
	Backend Backend
}

// Describe reports the provider's tier, languages and limits.
func (p *Provider) Describe() Description { return p.Backend.Describe() }

// Close releases what the provider holds. Call it once its calls have returned and
// its sessions are closed.
func (p *Provider) Close() error { return p.Backend.Close() }

// A Description says what a provider can do. It is fixed once the provider has started.
type Description struct {
	// Provider is the provider's name, such as "wasm".
	Provider string
	// Isolation is the tier that code runs at. It is IsolationNone for a provider that runs nothing.
	Isolation Isolation
	Evidence  Evidence
	Languages []Language
	// Packages are what code can import.
	Packages []Package
	// Projects reports whether the provider supports [Request.Project].
	Projects bool
	Limits   Limits
	// Snapshots reports whether a session's variables are stored, as well as its files. If so, they
	// survive sleep and restarts, and a fork gets them too.
	Snapshots bool
	// Checkpoints reports whether a session's variables are stored soon after each call. They then survive
	// sleep, and most restarts. A fork gets Python's, and so does the call after one that was rolled back.
	Checkpoints bool
	// Simulators are what a [Trial] can be run on.
	Simulators []Simulator
	// Deterministic reports whether the provider supports [Request.Deterministic].
	Deterministic bool
	// Restart reports whether the provider supports [Request.Restart].
	Restart bool
	// Pauses reports whether the provider supports [Request.Pausable].
	Pauses bool
}

// A Package is something that code can import.
type Package struct {
	Language Language
	Name     string
	// Version is empty for a built-in module.
	Version string
	// Supporting marks one that only serves other packages or is taken for granted. A model need not be told of it.
	Supporting bool
}

// A Backend makes sandboxes, and is what a new provider implements. It is safe for concurrent use.
// Requests reach it already checked against its Description.
type Backend interface {
	// Describe returns the same Description for the life of the backend.
	Describe() Description
	// Start returns a sandbox that has never been used, or the one that options.Saved describes.
	Start(ctx context.Context, options StartOptions) (Instance, error)
	// Discard destroys the box that [Saved.Box] names, if it is still there.
	Discard(ctx context.Context, box string) error
	// Close releases what the backend holds.
	Close() error
}

// A HealthChecker is a [Backend] that can tell whether it is able to make sandboxes. A backend
// that is not one always counts as able.
type HealthChecker interface {
	// CheckHealth returns why sandboxes cannot be made now, or nil. It must be quick.
	CheckHealth(ctx context.Context) error
}

// StartOptions say what a sandbox is for.
type StartOptions struct {
	// Session is true if the sandbox will take more than one call.
	Session bool
	// Owner is the session's owner, for a backend that shares something fairly between owners.
	Owner string
	// Saved is the session's state so far. If its Box is alive, and has run nothing since, the
	// sandbox is that box. Otherwise it is a new one with the Parts.
	Saved Saved
	// Assets stores what the saved state depends on. It must be set if the sandbox is to be saved.
	Assets Assets
	// Linger is how long the box may wait, unused, for another process to attach to it. With
	// zero it ends with this process.
	Linger time.Duration
	// MakeRoom, if set, puts another session's idle sandbox to sleep, and reports whether there was one. A
	// backend with snapshots may call it during Start or Exec, when it is out of memory.
	MakeRoom func() bool
	// Sleep, if set, puts this sandbox to sleep if its session is idle, and reports whether it did. It
	// closes the Instance, so it must not be called from one of that Instance's methods.
	Sleep func() bool
}

// An Instance is one sandbox. Its methods are called one at a time.
type Instance interface {
	// Exec writes the call's files and runs its code, until ctx ends or the timeout
	// passes. It returns a [*Refusal] only if it changed nothing. Any other error
	// means that the sandbox is lost.
	Exec(ctx context.Context, call Call) (Execution, error)
	// ListFiles returns the work directory's regular files, sorted by path.
	ListFiles(ctx context.Context) ([]FileInfo, error)
	// ReadFile returns the content of one of those files.
	ReadFile(ctx context.Context, path string) ([]byte, error)
	// Save returns the parts that have changed since Start or the last Save, and the Box as it
	// is now. An error means that the sandbox is lost.
	Save(ctx context.Context) (Saved, error)
	// Detach is like Close, but leaves the box alive for a later Start.
	Detach() error
	// Close destroys the sandbox.
	Close() error
}

// A Call is a checked request, as an [Instance] gets it.
type Call struct {
	// Request has clean file paths. The Instance must write to Stdout and Stderr, and not call its
	// OnOutput.
	Request *Request
	// Timeout is the code's time limit, with the default applied. It is never zero.
	Timeout time.Duration
	// Stdout and Stderr take any amount and never fail. They block only briefly, unless the daemon is
	// short of memory.
	Stdout, Stderr io.Writer
	// Host answers the code's API calls, until Exec returns. Nil means [NoHost].
	Host Host
	// Sequence is the number that the call will have in its session's chain, or zero if there is no session.
	Sequence uint64
	// Pausing is nil unless the call may pause.
	Pausing *Pausing
}

// An Execution is an Instance's account of a call. The fields mean what they do in
// [Result]. Text may hold any bytes, and a zero ExitCode or nil Error is filled in
// from the Outcome.
type Execution struct {
	Outcome   Outcome
	ExitCode  int
	Value     string
	Error     *GuestError
	Displays  []Display
	Steps     []Step
	Artifacts []Artifact
	Trial     *TrialResult
	State     State
	// Waiting is what the cell waits for, in the order that it asked, if Outcome is OutcomePaused.
	Waiting []WaitingCall
	// Digest, if set, replaces the Description's [Evidence.Digest] in the result. It is for code that ran
	// on something else, as when a session goes on under the engine that it began with.
	Digest string
}
