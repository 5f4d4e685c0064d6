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
	route        *route
	budgets      budgets
	method, path string
	header       http.Header
	body         requestBody
	// saving means that the code wants a successful answer as a file.
	saving bool
	// call is the entry in the run's trace, which is filled in as the call proceeds.
	call *sandbox.BrokeredCall
}

var (
	// errEchoed is replaced by [activeGrant.endForEcho]'s failure before the code sees it.
	errEchoed   = apicall.Fail(apicall.CodeCredential, "an answer held a credential")
	errNoMemory = apicall.Fail(apicall.CodeBudget, "the host has no memory for the answer")
)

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
		answer, header, failure := o.exchange(ctx)
		if failure == errEchoed {
			return apicall.Answer{}, o.grant.endForEcho(ctx)
		}
		if failure != nil {
			return apicall.Answer{}, failure
		}
		if ended, _, _ := o.grant.state(); ended != nil {
			return apicall.Answer{}, ended
		}
		// backOff comes first, since a pause holds for the grant's other calls even if this one is not retried.
		retry := o.backOff(ctx, answer.Status, header) && !o.call.Changes && retries < maxRetries
		if !retry || o.budgets.spendCall() != nil {
			return answer, nil
		}
	}
}

// backOff pauses the grant if the response asks for that. It reports whether there is a pause, and both the
// call and the run have time to retry after it.
func (o *outgoing) backOff(ctx context.Context, status int, header http.Header) bool {
	if status != http.StatusTooManyRequests && status != http.StatusServiceUnavailable {
		o.grant.resetBackoff()
		return false
	}
	deadline, _ := ctx.Deadline()
	until := o.grant.pause(retryAfter(header))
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
	// A run's calls are cancelled one by one, so a call can get the slot of another before its own turn to end.
	if o.grant.run.trace.HasEnded() {
		return apicall.ErrEnded
	}
	if failure := o.budgets.spendBody(&o.body); failure != nil {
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

// exchange makes one attempt, and returns the answer for the code, with the response's own headers.
func (o *outgoing) exchange(ctx context.Context) (apicall.Answer, http.Header, *apicall.Error) {
	res, failure := o.roundTrip(ctx)
	if failure != nil {
		return apicall.Answer{}, nil, failure
	}
	o.call.Status = res.StatusCode
	if res.StatusCode == http.StatusUnauthorized {
		o.grant.credentialRefused()
	}
	final, failure := o.follow(ctx, res)
	if failure != nil {
		return apicall.Answer{}, nil, o.afterSending(failure)
	}
	defer final.Body.Close()
	o.call.Status = final.StatusCode
	if final != res {
		// These name places at another origin, which the code cannot call.
		final.Header.Del("Link")
		final.Header.Del("Location")
	}
	answer, failure := o.readAnswer(ctx, final)
	return answer, final.Header, o.afterSending(failure)
}

// afterSending makes a failure say that the call was made, or the code might think it safe to make again.
func (o *outgoing) afterSending(failure *apicall.Error) *apicall.Error {
	if failure == nil || failure == errEchoed {
		return failure
	}
	return apicall.Fail(failure.Code, "the call was made and gave %d, but %s", o.call.Status, failure.Message)
}

// roundTrip sends the request to the API. The caller must close the response's body.
func (o *outgoing) roundTrip(ctx context.Context) (*http.Response, *apicall.Error) {
	// A call counts as sent once it has a connection, since from then on the API may have acted on it.
	var connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	req, err := http.NewRequestWithContext(traced, o.method, o.grant.base+o.path, http.NoBody)
	if err != nil {
		return nil, apicall.Fail(apicall.CodeRequest, "the path cannot be part of a URL")
	}
	req.Header = o.header.Clone()
	o.body.attach(req)
	if o.call.Changes {
		forbidReplay(req)
	}
	res, err := o.grant.transport.RoundTrip(req)
	o.call.Sent = o.call.Sent || connected.Load()
	if err != nil {
		return nil, networkFailure(ctx, err)
	}
	return res, nil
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
