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
	"sync/atomic"
	"syscall"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/apicall"
	"github.com/plimsoll-sandbox/plimsoll/internal/size"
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
	return o.lease.pause(retryAfter(res.Header)).Before(deadline)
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
	req.Header = o.header.Clone()
	res, err := o.lease.transport.RoundTrip(req)
	o.call.Sent = o.call.Sent || connected.Load()
	if err != nil {
		return nil, nil, networkFailure(ctx, err)
	}
	defer res.Body.Close()
	o.call.Status = res.StatusCode
	if encoding := res.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" && o.method != http.MethodHead {
		return nil, nil, apicall.Fail(apicall.CodeUpstream, "the answer has an encoding that was not asked for, so it could not be checked")
	}
	body, failure := o.read(ctx, res)
	return res, body, failure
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
			return nil, apicall.Fail(apicall.CodeBudget, "the answer is past the limit of %s: ask for less at a time", size.Format(limit))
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
