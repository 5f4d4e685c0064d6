package broker

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file sends a checked call to the API, with its retries, and reads the answer.

const maxRetries = 3

// newTransport returns the connections of one grant. The credential must go nowhere but to the API, so the
// transport ignores the environment's proxy, and is used without an [http.Client], which would follow
// redirects.
func newTransport(roots *x509.CertPool) *http.Transport {
	return &http.Transport{
		DialContext:            (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig:        &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout:    10 * time.Second,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConnsPerHost:    128,
		IdleConnTimeout:        time.Minute,
		MaxResponseHeaderBytes: 64 << 10,
	}
}

// outgoing is a call that has passed every check.
type outgoing struct {
	grant        *activeGrant
	budgets      budgets
	method, path string
	header       http.Header
	body         []byte
	// call is the entry in the run's trace, which is filled in as the call proceeds.
	call *sandbox.BrokeredCall
}

// send makes the call. If the API asks for a pause, a call that changes nothing is retried after it.
func (o *outgoing) send(ctx context.Context) (apicall.Answer, *apicall.Error) {
	ctx, leave, failure := o.budgets.enter(ctx)
	if failure != nil {
		return apicall.Answer{}, failure
	}
	defer leave()
	for retries := 0; ; retries++ {
		if failure := o.prepare(ctx); failure != nil {
			return apicall.Answer{}, failure
		}
		res, body, failure := o.exchange(ctx)
		if failure != nil {
			return apicall.Answer{}, failure
		}
		ended, _, secrets := o.grant.state()
		if ended != nil {
			return apicall.Answer{}, ended
		}
		answer, clean := o.grant.answer(res, body, secrets)
		if !clean {
			// Blanking the secret would tell the code where it stood, and so let it test guesses.
			o.grant.run.broker.logger.WarnContext(ctx, "an API echoed a credential", "grant", o.grant.name, "request", o.grant.run.use.RequestID)
			return apicall.Answer{}, o.grant.end(apicall.Fail(apicall.CodeCredential,
				"an answer held a credential, so it was withheld, and the grant %s has ended for this run", o.grant.name))
		}
		// backOff comes first, since a pause holds for the grant's other calls even if this one is not retried.
		retry := o.backOff(ctx, res) && !o.call.Changes && retries < maxRetries
		if !retry || o.budgets.spendCall() != nil {
			return answer, nil
		}
	}
}

// backOff pauses the grant if the response asks for that. It reports whether there is a pause, and both the
// call and the run have time to retry after it.
func (o *outgoing) backOff(ctx context.Context, res *http.Response) bool {
	if res.StatusCode != http.StatusTooManyRequests && res.StatusCode != http.StatusServiceUnavailable {
		o.grant.resetBackoff()
		return false
	}
	deadline, _ := ctx.Deadline()
	until := o.grant.pause(retryAfter(res.Header))
	run := o.grant.run
	return until.Before(deadline) && (run.use.Timeout == 0 || until.Sub(run.began) < run.use.Timeout)
}

// prepare does what comes before each attempt: it waits out a pause, charges the body, adds the credential,
// and journals a call that changes something.
func (o *outgoing) prepare(ctx context.Context) *apicall.Error {
	if _, until, _ := o.grant.state(); time.Now().Before(until) {
		select {
		case <-time.After(time.Until(until)):
		case <-ctx.Done():
		}
	}
	if ctx.Err() != nil {
		return contextFailure(ctx)
	}
	if failure := o.budgets.spendBytes(len(o.body)); failure != nil {
		o.budgets.spendBytes(-len(o.body)) // It is not sent, so smaller calls may still be.
		return failure
	}
	credential, failure := o.grant.mint(ctx)
	if failure != nil {
		return failure
	}
	if credential != "" {
		o.header.Set(o.grant.Credential.header(), credential)
	}
	if journal := o.grant.run.use.Journal; journal != nil && o.call.Changes {
		intent := *o.call
		intent.Sent = true
		if journal(intent) != nil {
			return apicall.Fail(apicall.CodeEnded, "the call could not be journalled, so it was not sent")
		}
	}
	return nil
}

// exchange makes one attempt, and returns the response with its whole body.
func (o *outgoing) exchange(ctx context.Context) (*http.Response, []byte, *apicall.Error) {
	// A call counts as sent once it has a connection, since from then on the API may have acted on it.
	var connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	req, err := http.NewRequestWithContext(traced, o.method, o.grant.base+o.path, bytes.NewReader(o.body))
	if err != nil {
		return nil, nil, apicall.Fail(apicall.CodeRequest, "the path cannot be part of a URL")
	}
	req.Header = o.header.Clone()
	if o.call.Changes {
		forbidReplay(req)
	}
	res, err := o.grant.transport.RoundTrip(req)
	o.call.Sent = o.call.Sent || connected.Load()
	if err != nil {
		return nil, nil, networkFailure(ctx, err)
	}
	defer res.Body.Close()
	o.call.Status = res.StatusCode
	body, failure := o.readBody(ctx, res)
	if encoding := res.Header.Get("Content-Encoding"); len(body) > 0 && encoding != "" && encoding != "identity" {
		failure = apicall.Fail(apicall.CodeUpstream, "the answer has an encoding that was not asked for, so it could not be checked")
	}
	if failure != nil {
		// Say that the call was made, or the code might think it safe to make again.
		return nil, nil, apicall.Fail(failure.Code, "the call was made and gave %d, but %s", res.StatusCode, failure.Message)
	}
	return res, body, nil
}

// forbidReplay stops Go's transport from sending a request twice. When a reused connection breaks, the
// transport resends a GET or HEAD without a body, and any request with an idempotency key. So this gives the
// first an empty body, and spells the key's header in a way that the transport does not recognise.
func forbidReplay(req *http.Request) {
	if isReadMethod(req.Method) {
		req.Body = io.NopCloser(bytes.NewReader(nil))
		req.GetBody = nil
	}
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, ok := req.Header[name]; ok {
			delete(req.Header, name)
			req.Header[strings.ToLower(name)] = values
		}
	}
}

// readBody charges the bytes as they arrive, so that calls in flight together cannot overrun the budget.
func (o *outgoing) readBody(ctx context.Context, res *http.Response) ([]byte, *apicall.Error) {
	limit := o.budgets.responseLimit()
	body := make([]byte, 0, min(max(res.ContentLength+1, 512), 64<<10))
	for {
		if len(body) == cap(body) {
			// The body, the copy with the API's address taken out, and the message for the code each need room.
			more := min(int64(len(body)), limit+1-int64(len(body)))
			if admit.Reserve(ctx, 3*more, admit.DuringCode) != nil {
				return nil, apicall.Fail(apicall.CodeBudget, "the host has no memory for the answer")
			}
			body = append(make([]byte, 0, int64(len(body))+more), body...)
		}
		n, err := res.Body.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		failure := o.budgets.spendBytes(n)
		switch {
		case failure != nil:
			return nil, failure
		case int64(len(body)) > limit:
			return nil, apicall.Fail(apicall.CodeBudget, "the answer is past the limit of %s", size.Format(limit))
		case errors.Is(err, io.EOF):
			return body, nil
		case err != nil:
			return nil, networkFailure(ctx, err)
		}
	}
}

func networkFailure(ctx context.Context, err error) *apicall.Error {
	if ctx.Err() != nil {
		return contextFailure(ctx)
	}
	return apicall.Fail(apicall.CodeUpstream, "the API gave no answer: %s", networkProblem(err))
}

// networkProblem describes a network error in words of our own, because Go's errors hold the API's address.
func networkProblem(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "its name could not be looked up"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its certificate is not trusted"
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return "the connection timed out"
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		return "the connection was refused"
	}
	return "the connection failed, or what came back made no sense"
}
