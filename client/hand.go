package client

import (
	"context"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A Call is one that the client has made and checked.
type Call struct {
	// Request is as it was sent, with its ID and its session's floor.
	Request sandbox.Request
	Result  sandbox.Result
	// Session is nil for a call in a fresh sandbox.
	Session *Session
}

func (c *Client) hand(ctx context.Context, call Call) (sandbox.Result, error) {
	if c.onCall == nil {
		return call.Result, nil
	}
	// An interrupted call has a result too.
	if err := c.onCall(context.WithoutCancel(ctx), call); err != nil {
		return call.Result, &HandError{err}
	}
	return call.Result, nil
}

// A HandError is the failure of [Config.OnCall]. The code ran, and its checked result is returned
// with it. It does not unwrap, since a refusal that the hook met is not this call's.
type HandError struct{ Err error }

// Error implements error.
func (e *HandError) Error() string { return "the code ran, but OnCall failed: " + e.Err.Error() }
