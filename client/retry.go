package client

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/wait"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
)

const (
	firstRetry   = 25 * time.Millisecond
	longestRetry = time.Second
	// defaultReconnect outlasts a daemon that drains its calls and then starts again.
	defaultReconnect = time.Minute
	// firstContact is for a daemon that has never answered, whose URL may just be wrong.
	firstContact = 3 * time.Second
)

// A backoff spaces the attempts at one call.
type backoff struct {
	left, delay time.Duration
	woke        time.Time
}

func (c *Client) newBackoff() *backoff {
	b := &backoff{left: c.reconnect, delay: firstRetry}
	if b.left == 0 {
		if b.left = firstContact; c.reached.Load() {
			b.left = defaultReconnect
		}
	}
	return b
}

// wait reports, after a pause, whether to try again.
func (b *backoff) wait(ctx context.Context) bool {
	if !b.woke.IsZero() {
		// A long attempt was probably running the code, which is not time without a daemon.
		b.left -= min(time.Since(b.woke), 5*longestRetry)
	}
	if b.left <= 0 || !wait.For(ctx, min(b.delay, b.left)) {
		return false
	}
	b.left, b.delay, b.woke = b.left-b.delay, min(2*b.delay, longestRetry), time.Now()
	return true
}

// broken reports whether the way to the daemon failed, as against the daemon
// answering with an error.
func broken(err error) bool {
	failure, ok := errors.AsType[*connect.Error](err)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || !ok || connect.IsWireError(failure) {
		return false
	}
	switch failure.Code() {
	case connect.CodeUnavailable, connect.CodeUnknown, connect.CodeInternal, connect.CodeInvalidArgument:
		return true // The last two are how Connect reports a body that was cut off.
	case connect.CodeCanceled:
		return !errors.Is(err, context.Canceled) // Connect gives this code to a broken pipe too.
	default:
		return false
	}
}

// shuttingDown tells the one answer that waiting will change from a full disk and the
// like, which have the same reason.
func shuttingDown(err error) bool {
	failure, ok := errors.AsType[*connect.Error](err)
	if !ok || !connect.IsWireError(failure) {
		return false
	}
	switch failure.Code() {
	case connect.CodeUnavailable, connect.CodeResourceExhausted, connect.CodeInternal:
		return strings.Contains(failure.Message(), "shutting down")
	default:
		return false
	}
}

// away reports whether the daemon may be restarting.
func away(err error) bool { return broken(err) || shuttingDown(err) }

// undelivered is like away, but only for a call that no daemon took on.
func undelivered(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial" || shuttingDown(err) && connect.CodeOf(err) != connect.CodeInternal
}

func never(error) bool { return false }

// ask makes a call that runs no code and is safe to repeat, across a restart.
func ask[Request, Response any](
	ctx context.Context, c *Client, method func(context.Context, *Request) (*Response, error), msg *Request,
) (_ *Response, requestID string, _ error) {
	return askWhile(ctx, c, method, msg, away)
}

// askWhile makes a call that runs no code, under a new request ID, and repeats it
// after the errors that again picks.
func askWhile[Request, Response any](
	ctx context.Context, c *Client, method func(context.Context, *Request) (*Response, error), msg *Request, again func(error) bool,
) (_ *Response, requestID string, _ error) {
	requestID = check.NewID()
	for pause := c.newBackoff(); ; {
		attempt, _ := c.withHeaders(ctx, requestID)
		res, err := method(attempt, msg)
		if err == nil {
			c.reached.Store(true)
			return res, requestID, nil
		}
		if again(err) && pause.wait(ctx) {
			continue
		}
		if refusal := protoconv.DecodeRefusal(err, requestID); refusal != nil {
			err = refusal
		}
		return nil, requestID, err
	}
}
