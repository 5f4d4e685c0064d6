package client

import (
	"context"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A Call is a call that the client has made and checked, as [Config.OnCall] gets it.
type Call struct {
	// Request is as it was sent, with its ID and its session's floor, but without its credentials.
	Request sandbox.Request
	Result  sandbox.Result
	// Session is nil for a call in a fresh sandbox.
	Session *Session
}

// notifyOnCall passes a checked call to [Config.OnCall], and returns what Run should.
func (c *Client) notifyOnCall(ctx context.Context, call Call) (sandbox.Result, error) {
	if c.onCall == nil {
		return call.Result, nil
	}
	call.Request.Credentials = nil
	// An interrupted call has a result too, so the hook must work after ctx has ended.
	if err := c.onCall(context.WithoutCancel(ctx), call); err != nil {
		return call.Result, &HandError{err}
	}
	return call.Result, nil
}

// A HandError means that [Config.OnCall] failed. The code ran, and its checked result is returned with
// this error. It does not unwrap to Err: if the hook met a refusal, that would look as if this call had
// never run.
type HandError struct{ Err error }

// Error implements error.
func (e *HandError) Error() string { return "the code ran, but OnCall failed: " + e.Err.Error() }
