package client

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"regexp"
	"time"

	"connectrpc.com/connect"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/wait"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file says which failures are worth another attempt, and how long to keep trying.

const (
	firstRetry   = 25 * time.Millisecond
	longestRetry = time.Second
	// defaultReconnect outlasts a daemon that drains its calls and then starts again.
	defaultReconnect = time.Minute
	// firstContact is how long to try a daemon that has never answered, since its URL may just be wrong.
	firstContact = 3 * time.Second
)

// A backoff spaces the attempts at one call.
type backoff struct {
	// left is how much longer to keep trying, and delay is the next pause.
	left, delay time.Duration
	// woke is when the last pause ended.
	woke time.Time
}

func (c *Client) newBackoff() *backoff {
	b := &backoff{left: c.reconnect, delay: firstRetry}
	if b.left == 0 {
		b.left = firstContact
		if c.reached.Load() {
			b.left = defaultReconnect
		}
	}
	return b
}

// wait reports, after a pause, whether to try again.
func (b *backoff) wait(ctx context.Context) bool {
	if !b.woke.IsZero() {
		// Only the start of a long attempt counts. It was probably running the code, so the daemon was up.
		b.left -= min(time.Since(b.woke), 5*longestRetry)
	}
	if b.left <= 0 || !wait.For(ctx, min(b.delay, b.left)) {
		return false
	}
	b.left -= b.delay
	b.delay = min(2*b.delay, longestRetry)
	b.woke = time.Now()
	return true
}

// connectionBroke reports whether the connection to the daemon failed. It is false for an error that the daemon
// itself sent, and for a certificate that is not trusted, which waiting will not mend.
func connectionBroke(err error) bool {
	failure, ok := errors.AsType[*connect.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if untrusted || !ok || connect.IsWireError(failure) {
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

// shuttingDown reports whether the daemon answered that it is shutting down.
func shuttingDown(err error) bool {
	failure, ok := errors.AsType[*connect.Error](err)
	if !ok || !connect.IsWireError(failure) {
		return false
	}
	switch failure.Code() {
	case connect.CodeUnavailable, connect.CodeResourceExhausted, connect.CodeInternal:
		return protoconv.IsShutdown(err) || releasedShutdown.MatchString(failure.Message())
	default:
		return false
	}
}

// releasedShutdown matches the messages of the first release's daemon, which gives no cause. An application
// that is upgraded before its daemon meets them when that is.
var releasedShutdown = regexp.MustCompile(`(^|: |^the daemon is )shutting down$`)

// advisedPause returns how long the daemon asks to wait before a request that it refused is sent again, or zero.
func advisedPause(err error, requestID string) time.Duration {
	if refusal := protoconv.DecodeRefusal(err, requestID); refusal != nil && refusal.Reason == sandbox.ReasonCapacity {
		return refusal.RetryAfter
	}
	return 0
}

// mayBeRestarting reports whether the daemon is unreachable or shutting down.
func mayBeRestarting(err error) bool { return connectionBroke(err) || shuttingDown(err) }

// undelivered is like mayBeRestarting, but is true only if no daemon can have acted on the request.
func undelivered(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	neverConnected := ok && failure.Op == "dial"
	refusedAtShutdown := shuttingDown(err) && connect.CodeOf(err) != connect.CodeInternal
	return neverConnected || refusedAtShutdown
}

// never is the retry rule of a request that is not sent again after a failure.
func never(error) bool { return false }

// ask sends a request that runs no code and is safe to repeat, and retries it across a restart.
func ask[Request, Response any](
	ctx context.Context, c *Client, method func(context.Context, *Request) (*Response, error), msg *Request,
) (_ *Response, requestID string, _ error) {
	return askWhile(ctx, c, method, msg, mayBeRestarting)
}

// askWhile sends a request that runs no code, under a new request ID. It repeats it while the daemon is
// busy or retry accepts its error, and there is time left.
func askWhile[Request, Response any](
	ctx context.Context, c *Client, method func(context.Context, *Request) (*Response, error), msg *Request, retry func(error) bool,
) (_ *Response, requestID string, _ error) {
	requestID = check.NewID()
	pause := c.newBackoff()
	busy := wait.Patience{Total: c.busyWait}
	for {
		attempt, _ := c.withHeaders(ctx, requestID)
		res, err := method(attempt, msg)
		if err == nil {
			c.reached.Store(true)
			return res, requestID, nil
		}
		if busy.Pause(ctx, advisedPause(err, requestID)) || retry(err) && pause.wait(ctx) {
			continue
		}
		if refusal := protoconv.DecodeRefusal(err, requestID); refusal != nil {
			err = refusal
		}
		return nil, requestID, err
	}
}
