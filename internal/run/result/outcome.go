package result

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// exitLost is the exit code of a call whose sandbox or daemon failed.
const exitLost = 125

const (
	maxErrorName = 256
	maxErrorText = 64 << 10
)

// fill copies an instance's account of a call into res, as text that the API can
// carry, with the same exit codes and wording on every provider.
func fill(res *sandbox.Result, done sandbox.Execution, timeout time.Duration, limits *sandbox.Limits) {
	res.Outcome = done.Outcome
	res.Displays = done.Displays
	res.State = done.State
	res.Steps = done.Steps
	res.Artifacts = done.Artifacts
	res.Trial = done.Trial
	res.Value = Clip(done.Value, int(limits.OutputBytes))
	if done.Outcome == sandbox.OutcomeOK || done.Outcome == sandbox.OutcomePaused {
		return
	}
	exitCode, failure := defaultFailure(done, timeout, limits)
	if done.Error != nil && *done.Error != (sandbox.GuestError{}) {
		failure = *done.Error
	}
	res.ExitCode = cmp.Or(int(int32(done.ExitCode)), exitCode) // The API carries 32 bits.
	res.Error = &sandbox.GuestError{
		Name:    Clip(failure.Name, maxErrorName),
		Message: Clip(failure.Message, maxErrorText),
		Stack:   Clip(failure.Stack, maxErrorText),
	}
}

// defaultFailure returns the exit code and the error for an outcome, for a sandbox that gave none of its
// own.
func defaultFailure(done sandbox.Execution, timeout time.Duration, limits *sandbox.Limits) (exitCode int, failure sandbox.GuestError) {
	switch done.Outcome {
	case sandbox.OutcomeTimeout:
		return 124, sandbox.GuestError{
			Name:    "Timeout",
			Message: fmt.Sprintf("the code ran past its time limit of %s", timeout),
		}
	case sandbox.OutcomeLost:
		return exitLost, sandbox.GuestError{Name: "Lost", Message: "the sandbox failed, and the code may have run"}
	case sandbox.OutcomeInterrupted:
		return 130, sandbox.GuestError{Name: "Interrupted", Message: "the call was cancelled"}
	case sandbox.OutcomeOutOfMemory:
		return 137, sandbox.GuestError{
			Name:    "OutOfMemory",
			Message: "the code passed its memory limit of " + size.Format(limits.MemoryBytes),
		}
	default:
		return 1, sandbox.GuestError{
			Name:    "Exit",
			Message: fmt.Sprintf("the code exited with status %d", cmp.Or(done.ExitCode, 1)),
		}
	}
}

// Clip makes guest text valid UTF-8, and cuts its middle if it is past limit.
func Clip(text string, limit int) string {
	if len(text) > limit {
		text = sandbox.Output{
			Head:       []byte(text[:limit/2]),
			Tail:       []byte(text[len(text)-limit/2:]),
			TotalBytes: int64(len(text)),
		}.String()
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// CellName is the file name of a cell in errors. Its number is that of the cell's record, which a console shows.
func CellName(sequence uint64) string { return fmt.Sprint("cell-", max(sequence, 1)) }
