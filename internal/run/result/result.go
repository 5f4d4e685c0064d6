// Package result turns a sandbox's own account of a call into a [sandbox.Result], so that output is
// bounded, errors are worded and the state flags are set in the same way on every provider.
package result

import (
	"cmp"
	"io"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A Builder collects one call's output, and then makes its result.
type Builder struct {
	desc           *sandbox.Description
	requestID      string
	timeout        time.Duration
	started        time.Time
	stdout, stderr *capture
	live           *LiveOutput
}

// NewBuilder starts the call's clock. Output also goes to live, which may be nil.
func NewBuilder(desc *sandbox.Description, requestID string, timeout time.Duration, live *LiveOutput) *Builder {
	return &Builder{
		desc:      desc,
		requestID: requestID,
		timeout:   timeout,
		started:   time.Now(),
		stdout:    newCapture(sandbox.Stdout, desc.Limits.OutputBytes, live),
		stderr:    newCapture(sandbox.Stderr, desc.Limits.OutputBytes, live),
		live:      live,
	}
}

// Stdout takes the code's standard output.
func (b *Builder) Stdout() io.Writer { return b.stdout }

// Stderr takes the code's standard error.
func (b *Builder) Stderr() io.Writer { return b.stderr }

// Finish returns the result, which has no record yet.
func (b *Builder) Finish(done sandbox.Execution) sandbox.Result {
	res := newResult(b.desc, b.requestID, b.started)
	res.Duration = time.Since(b.started).Truncate(time.Microsecond)
	res.Evidence.Digest = cmp.Or(done.Digest, res.Evidence.Digest)
	res.Stdout = b.stdout.output()
	res.Stderr = b.stderr.output()
	res.Streamed = b.live.streamed()
	fill(&res, done, b.timeout, &b.desc.Limits)
	return res
}

func newResult(desc *sandbox.Description, requestID string, started time.Time) sandbox.Result {
	return sandbox.Result{
		RequestID: requestID,
		Provider:  desc.Provider,
		Isolation: desc.Isolation,
		Evidence:  desc.Evidence,
		Started:   started.Truncate(time.Microsecond),
	}
}

// Lost returns the result of a call that may have run, and of which nothing else is known.
func Lost(desc *sandbox.Description, requestID, why string) sandbox.Result {
	res := withoutOutput(desc, requestID, time.Now())
	MarkLost(&res, why)
	return res
}

// Rewound returns the result of a rewind that began at the given time, and that leaves this state.
func Rewound(desc *sandbox.Description, requestID string, started time.Time, state sandbox.State) sandbox.Result {
	res := withoutOutput(desc, requestID, started)
	res.Outcome = sandbox.OutcomeOK
	res.Duration = time.Since(started).Truncate(time.Microsecond)
	res.State = state
	return res
}

func withoutOutput(desc *sandbox.Description, requestID string, started time.Time) sandbox.Result {
	res := newResult(desc, requestID, started)
	res.Stdout.SHA256 = record.Hash(nil)
	res.Stderr.SHA256 = record.Hash(nil)
	return res
}

// PauseLost is an instance's account of a resume whose cell it does not have. Its sandbox has the files.
func PauseLost() sandbox.Execution {
	return sandbox.Execution{
		Outcome: sandbox.OutcomeLost,
		Error: &sandbox.GuestError{
			Name:    "Lost",
			Message: "the sandbox was lost while the cell was paused, so no more of the cell ran, and no approved API call was sent. Tools that the application ran are not undone",
		},
		State: State(true, FilesOnly),
	}
}

// MarkLost turns a result into a lost one. It keeps the output and the API calls, which did happen.
func MarkLost(res *sandbox.Result, why string) {
	res.Outcome = sandbox.OutcomeLost
	res.ExitCode = exitLost
	res.Error = &sandbox.GuestError{Name: "Lost", Message: why}
	res.Value = ""
	res.Displays = nil
	res.Artifacts = nil
	res.Pending = nil
	res.Files = nil
	res.FilesTotal = 0
}
