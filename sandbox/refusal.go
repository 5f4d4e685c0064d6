package sandbox

import (
	"errors"
	"fmt"
	"time"
)

// Reason says why nothing ran.
type Reason string

// The reasons. The set is closed.
const (
	// ReasonRequest: the request is malformed, past a limit, or names what is not there.
	ReasonRequest Reason = "request"
	// ReasonPermission: the caller is unknown or may not do this.
	ReasonPermission Reason = "permission"
	// ReasonProtocol: the daemon does not speak the request's protocol number.
	ReasonProtocol Reason = "protocol"
	// ReasonUnsupported: the provider lacks the language or the feature.
	ReasonUnsupported Reason = "unsupported"
	// ReasonIsolation: the provider's tier is below the floor.
	ReasonIsolation Reason = "isolation"
	// ReasonEnvironment: the provider is disabled, or could not make a sandbox.
	ReasonEnvironment Reason = "environment"
	// ReasonCapacity: the call could not get a turn. The same call may succeed later.
	ReasonCapacity Reason = "capacity"
)

// Refusals that callers often tell apart, with [errors.Is].
var (
	// ErrInsufficientIsolation matches every refusal with ReasonIsolation.
	ErrInsufficientIsolation = errors.New("insufficient isolation")
	// ErrSessionNotFound means that the session expired, was closed, or is another caller's.
	ErrSessionNotFound = errors.New("no such session")
	// ErrCallNotFound means that the session has no such call.
	ErrCallNotFound = errors.New("no such call")
	// ErrPaused means that the session has a paused cell, which must be resumed or cancelled first.
	ErrPaused = errors.New("a cell is paused")
	// ErrPauseNotFound means that the session has no paused cell, or that it is paused at another record.
	ErrPauseNotFound = errors.New("no such pause")
	// ErrStateNotFound means that the session does not keep the state that a rewind or a fork names.
	ErrStateNotFound = errors.New("no such state")
	// ErrNotExact means that a rewind could bring back only the files, and that its request did not allow that.
	ErrNotExact = errors.New("the variables cannot be brought back")
	// ErrSandboxGone is an [Instance]'s refusal when its box has ended between two calls.
	ErrSandboxGone = errors.New("the sandbox is gone")
	// ErrShuttingDown means that the daemon is stopping, so that the next one may take the call.
	ErrShuttingDown = errors.New("the daemon is shutting down")
	// ErrFileNotFound means that the work directory has no such regular file.
	ErrFileNotFound = errors.New("no such file")
	// ErrUploadNotFound means that the session does not have all of an [Upload]'s content: it was not sent,
	// was written already, or was abandoned for too long.
	ErrUploadNotFound = errors.New("no such upload")
)

// A Refusal is an error that is known to have come before any code ran, so the call had no effect and is
// safe to send again.
type Refusal struct {
	Reason Reason
	Err    error
	// RetryAfter is how long to wait before sending the call again. It is zero if waiting will not help,
	// as with a full quota.
	RetryAfter time.Duration
}

// Refuse returns a [*Refusal] whose Err is formatted as by [fmt.Errorf].
func Refuse(reason Reason, format string, args ...any) error {
	return &Refusal{Reason: reason, Err: fmt.Errorf(format, args...)}
}

// Error implements error.
func (r *Refusal) Error() string { return fmt.Sprintf("nothing ran (%s): %v", r.Reason, r.Err) }

// Unwrap returns Err.
func (r *Refusal) Unwrap() error { return r.Err }

// Is makes an isolation refusal match [ErrInsufficientIsolation].
func (r *Refusal) Is(target error) bool {
	return target == ErrInsufficientIsolation && r.Reason == ReasonIsolation
}

// NotDispatchedReason reports whether err proves that nothing ran, and why. When it reports false for a
// non-nil error, the code may have run, and sending the call again may run it twice.
func NotDispatchedReason(err error) (reason Reason, nothingRan bool) {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Reason, true
	}
	return "", false
}
