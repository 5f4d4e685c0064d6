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
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const maxRetries = 3

// newTransport has no proxy. It is used without a client, so no redirect is followed.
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
	lease        *lease
	budgets      budgets
	method, path string
	header       http.Header
	body         []byte
	call         *sandbox.BrokeredCall
}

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
		ended, _, secrets := o.lease.state()
		if ended != nil {
			return apicall.Answer{}, ended
		}
		answer, clean := o.lease.answer(res, body, secrets)
		if !clean {
			// Blanking the secret would tell the code where it stood, and so let it test guesses.
			o.lease.run.broker.logger.WarnContext(ctx, "an API echoed a credential", "grant", o.lease.name, "request", o.lease.run.use.RequestID)
			return apicall.Answer{}, o.lease.end(apicall.Fail(apicall.CodeCredential,
				"an answer held a credential, so it was withheld, and the grant %s has ended for this run", o.lease.name))
		}
		if !o.backOff(ctx, res) || o.call.Changes || retries == maxRetries || o.budgets.spendCall() != nil {
			return answer, nil
		}
	}
}

// backOff reports whether the API asked for a pause that the call has time for.
func (o *outgoing) backOff(ctx context.Context, res *http.Response) bool {
	if res.StatusCode != http.StatusTooManyRequests && res.StatusCode != http.StatusServiceUnavailable {
		o.lease.recovered()
		return false
	}
	deadline, _ := ctx.Deadline()
	until, run := o.lease.pause(retryAfter(res.Header)), o.lease.run
	return until.Before(deadline) && (run.use.Timeout == 0 || until.Sub(run.began) < run.use.Timeout)
}

func (o *outgoing) prepare(ctx context.Context) *apicall.Error {
	if _, until, _ := o.lease.state(); time.Now().Before(until) {
		select {
		case <-time.After(time.Until(until)):
		case <-ctx.Done():
		}
	}
	if ctx.Err() != nil {
		return stopped(ctx)
	}
	if failure := o.budgets.spendBytes(len(o.body)); failure != nil {
		o.budgets.spendBytes(-len(o.body)) // It is not sent, so smaller calls may still be.
		return failure
	}
	credential, failure := o.lease.mint(ctx)
	if failure != nil {
		return failure
	}
	if credential != "" {
		o.header.Set(o.lease.Credential.header(), credential)
	}
	if journal := o.lease.run.use.Journal; journal != nil && o.call.Changes {
		intent := *o.call
		if intent.Sent = true; journal(intent) != nil {
			return apicall.Fail(apicall.CodeEnded, "the call could not be journalled, so it was not sent")
		}
	}
	return nil
}

func (o *outgoing) exchange(ctx context.Context) (*http.Response, []byte, *apicall.Error) {
	var connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	req, err := http.NewRequestWithContext(traced, o.method, o.lease.base+o.path, bytes.NewReader(o.body))
	if err != nil {
		return nil, nil, apicall.Fail(apicall.CodeRequest, "the path cannot be part of a URL")
	}
	if req.Header = o.header.Clone(); o.call.Changes {
		forbidReplay(req)
	}
	res, err := o.lease.transport.RoundTrip(req)
	o.call.Sent = o.call.Sent || connected.Load()
	if err != nil {
		return nil, nil, networkFailure(ctx, err)
	}
	defer res.Body.Close()
	o.call.Status = res.StatusCode
	body, failure := o.read(ctx, res)
	if encoding := res.Header.Get("Content-Encoding"); len(body) > 0 && encoding != "" && encoding != "identity" {
		failure = apicall.Fail(apicall.CodeUpstream, "the answer has an encoding that was not asked for, so it could not be checked")
	}
	if failure != nil { // The code must not take this for a call that it can safely make again.
		return nil, nil, apicall.Fail(failure.Code, "the call was made and gave %d, but %s", res.StatusCode, failure.Message)
	}
	return res, body, nil
}

// forbidReplay hides what makes Go's transport send a request again when a reused connection
// breaks: a GET without a body, or an idempotency key under its usual spelling.
func forbidReplay(req *http.Request) {
	if reads(req.Method) {
		req.Body, req.GetBody = io.NopCloser(bytes.NewReader(nil)), nil
	}
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, ok := req.Header[name]; ok {
			delete(req.Header, name)
			req.Header[strings.ToLower(name)] = values
		}
	}
}

// read spends the budget as it goes, so that calls in flight together cannot pass it.
func (o *outgoing) read(ctx context.Context, res *http.Response) ([]byte, *apicall.Error) {
	limit := o.budgets.responseLimit()
	body := make([]byte, 0, min(max(res.ContentLength+1, 512), 64<<10))
	for {
		body = slices.Grow(body, 1)
		n, err := res.Body.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch failure := o.budgets.spendBytes(n); {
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
		return stopped(ctx)
	}
	return apicall.Fail(apicall.CodeUpstream, "the API gave no answer: %s", networkProblem(err))
}

// networkProblem uses its own words, because Go's hold the address.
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
