package protoconv

import (
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// ErrUnauthenticated marks a permission refusal of a caller that is not known at all.
var ErrUnauthenticated = errors.New("the token is missing or unknown")

// codes has the Connect code for each reason.
var codes = map[sandbox.Reason]connect.Code{
	sandbox.ReasonRequest:     connect.CodeInvalidArgument,
	sandbox.ReasonPermission:  connect.CodePermissionDenied,
	sandbox.ReasonProtocol:    connect.CodeFailedPrecondition,
	sandbox.ReasonUnsupported: connect.CodeUnimplemented,
	sandbox.ReasonIsolation:   connect.CodeFailedPrecondition,
	sandbox.ReasonEnvironment: connect.CodeUnavailable,
	sandbox.ReasonCapacity:    connect.CodeResourceExhausted,
}

// causes has the errors that a client can still match with errors.Is, by their names on the wire.
var causes = map[string]error{
	"session_not_found": sandbox.ErrSessionNotFound,
	"call_not_found":    sandbox.ErrCallNotFound,
	"file_not_found":    sandbox.ErrFileNotFound,
	"upload_not_found":  sandbox.ErrUploadNotFound,
	"pause_not_found":   sandbox.ErrPauseNotFound,
	"state_not_found":   sandbox.ErrStateNotFound,
	"not_exact":         sandbox.ErrNotExact,
	"paused":            sandbox.ErrPaused,
	causeShuttingDown:   sandbox.ErrShuttingDown,
}

const causeShuttingDown = "shutting_down"

// EncodeError gives a refusal its code and its NotDispatched detail. Any other error
// says nothing about whether code ran.
func EncodeError(err error, requestID string) error {
	refusal, ok := errors.AsType[*sandbox.Refusal](err)
	if !ok {
		encoded := connect.NewError(connect.CodeInternal, validText(err))
		if errors.Is(err, sandbox.ErrShuttingDown) {
			addDetail(encoded, &pb.Unanswered{Cause: causeShuttingDown})
		}
		return encoded
	}
	code := codes[refusal.Reason]
	if errors.Is(err, ErrUnauthenticated) {
		code = connect.CodeUnauthenticated
	}
	msg := &pb.NotDispatched{
		RequestId:    requestID,
		Reason:       string(refusal.Reason),
		RetryAfterMs: uint32(min(refusal.RetryAfter.Milliseconds(), math.MaxUint32)),
	}
	for name, cause := range causes {
		if errors.Is(err, cause) {
			msg.Cause = name
		}
	}
	if strings.HasSuffix(msg.GetCause(), "_not_found") {
		code = connect.CodeNotFound
	}
	encoded := connect.NewError(code, validText(refusal.Err))
	addDetail(encoded, msg)
	return encoded
}

func addDetail(encoded *connect.Error, msg proto.Message) {
	if detail, err := connect.NewErrorDetail(msg); err == nil {
		encoded.AddDetail(detail)
	}
}

// IsShutdown reports whether a daemon gave its shutdown as an error's cause. The call may have run.
func IsShutdown(err error) bool {
	encoded, ok := errors.AsType[*connect.Error](err)
	return ok && slices.ContainsFunc(encoded.Details(), func(detail *connect.ErrorDetail) bool {
		value, _ := detail.Value()
		msg, ok := value.(interface{ GetCause() string })
		return ok && msg.GetCause() == causeShuttingDown
	})
}

func validText(err error) error { return errors.New(strings.ToValidUTF8(err.Error(), "\uFFFD")) }

// DecodeRefusal returns the refusal that err holds for this request, or nil. A detail for another request
// ID, or with an unknown reason, does not count.
func DecodeRefusal(err error, requestID string) *sandbox.Refusal {
	encoded, ok := errors.AsType[*connect.Error](err)
	if !ok {
		return nil
	}
	for _, detail := range encoded.Details() {
		value, _ := detail.Value() // A detail that cannot be read proves nothing.
		msg, ok := value.(*pb.NotDispatched)
		if !ok || msg.GetRequestId() != requestID {
			continue
		}
		if reason := sandbox.Reason(msg.GetReason()); codes[reason] != 0 {
			remote := &remoteError{message: encoded.Message(), cause: causes[msg.GetCause()]}
			return &sandbox.Refusal{Reason: reason, Err: remote, RetryAfter: time.Duration(msg.GetRetryAfterMs()) * time.Millisecond}
		}
	}
	return nil
}

// A remoteError has the daemon's message, and matches the error in causes that the daemon named, if any.
type remoteError struct {
	message string
	cause   error
}

func (e *remoteError) Error() string { return e.message }
func (e *remoteError) Unwrap() error { return e.cause }
