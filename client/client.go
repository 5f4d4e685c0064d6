// Package client calls a plimsoll daemon. It checks the receipt, the tier, the request
// ID and the chain of every answer before it returns it. An answer that fails is a
// [*record.Error], and no part of it is returned.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"connectrpc.com/connect"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	rpc "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1/plimsollv1connect"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/loopback"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/traceparent"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// DefaultURL is where a daemon listens unless told otherwise.
const DefaultURL = "http://127.0.0.1:8750"

const maxAnswerBytes = 1 << 30

// Config says how to reach a daemon.
type Config struct {
	// URL is the daemon's. The default is [DefaultURL].
	URL string
	// Token is the caller's. It is required.
	Token string
	// CAFile, if set, holds the PEM certificates to trust in place of the system's.
	CAFile string
	// AllowInsecureHTTP permits plain HTTP beyond loopback. Anyone on the way can then
	// read the token, and forge answers whose receipts verify.
	AllowInsecureHTTP bool
	// Transport replaces the default one, and CAFile with it.
	Transport http.RoundTripper
	// Reconnect is how long a call about a session keeps trying to reach a daemon that is
	// down or shutting down. The default is a minute, or 3 seconds until the daemon has
	// answered once. If it is negative, nothing is sent twice.
	Reconnect time.Duration
	// OnCall, if set, gets each call that Run has checked, before Run returns: see attest.Bundle.OnCall.
	// It may be called concurrently, and may use the session. Its error becomes a [*HandError].
	OnCall func(ctx context.Context, call Call) error
}

// A Client is safe for concurrent use.
type Client struct {
	// Sandbox runs each call in a fresh sandbox.
	Sandbox sandbox.Sandbox

	rpc           rpc.SandboxServiceClient
	http          *http.Client
	authorization string
	reconnect     time.Duration
	onCall        func(context.Context, Call) error
	reached       atomic.Bool
}

// New returns a client. It does not connect yet.
func New(config Config) (*Client, error) {
	base, err := url.Parse(cmp.Or(config.URL, DefaultURL))
	switch {
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, errors.New("client: the daemon's URL must start with http:// or https://")
	case base.Scheme == "http" && !loopback.Is(base.Hostname()) && !config.AllowInsecureHTTP:
		return nil, errors.New("client: plain HTTP beyond loopback exposes the token and lets answers be forged: use https, or allow insecure HTTP")
	}
	token := strings.TrimSpace(config.Token)
	if token == "" || strings.ContainsFunc(token, unicode.IsControl) {
		return nil, errors.New("client: a token is required, on one line")
	}
	transport := config.Transport
	if transport == nil {
		if transport, err = newTransport(config.CAFile); err != nil {
			return nil, fmt.Errorf("client: %w", err)
		}
	}
	c := &Client{authorization: "Bearer " + token, reconnect: config.Reconnect, onCall: config.OnCall, http: &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	options := []connect.ClientOption{connect.WithReadMaxBytes(maxAnswerBytes)}
	if loopback.Is(base.Hostname()) {
		options = append(options, connect.WithAcceptCompression("gzip", nil, nil)) // It would only cost time.
	}
	c.rpc = rpc.NewSandboxServiceClient(c.http, base.String(), options...)
	c.Sandbox.Runner = fresh{c}
	return c, nil
}

func newTransport(caFile string) (*http.Transport, error) {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		ForceAttemptHTTP2:   true,
		DisableCompression:  true,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     time.Minute,
		TLSHandshakeTimeout: 10 * time.Second,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}
	if caFile == "" {
		return transport, nil
	}
	certificates, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
	if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(certificates) {
		return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
	}
	return transport, nil
}

// Close closes the idle connections. It does not close sessions.
func (c *Client) Close() error {
	c.http.CloseIdleConnections()
	return nil
}

// A Description is what a daemon offers to this caller.
type Description struct {
	sandbox.Description
	// Caller is the name that the token belongs to.
	Caller string
	// MinimumIsolation is the operator's floor.
	MinimumIsolation sandbox.Isolation
	ConcurrentRuns   int
	// Grants are those that this caller may use.
	Grants []sandbox.Grant
	// MaxSessions is zero if sessions are off.
	MaxSessions   int
	SessionExpiry time.Duration
	// Durable is true if sessions outlive the daemon.
	Durable bool
	// MaxUserSessions is for each end user that the caller names.
	MaxUserSessions int
	// MaxStoredBytes is for the caller's sessions together, and MaxUserStoredBytes for one end user's.
	MaxStoredBytes, MaxUserStoredBytes int64
	// An idle session leaves memory after SleepAfter, and gives up its box after ReleaseAfter.
	SleepAfter, ReleaseAfter time.Duration
}

// Describe asks the daemon what it offers. Unlike a result, its answer has no receipt.
// It asks once, so it also tells whether the daemon is up.
func (c *Client) Describe(ctx context.Context) (Description, error) {
	msg, _, err := askWhile(ctx, c, c.rpc.Describe, &pb.DescribeRequest{}, never)
	if err != nil {
		return Description{}, err
	}
	limits := msg.GetLimits()
	return Description{
		Description:        protoconv.DecodeDescription(msg),
		Caller:             msg.GetCaller(),
		MinimumIsolation:   sandbox.Isolation(msg.GetMinimumIsolation()),
		ConcurrentRuns:     int(limits.GetConcurrentRuns()),
		Grants:             protoconv.Map(msg.GetGrants(), protoconv.DecodeGrant),
		MaxSessions:        int(limits.GetSessionsPerCaller()),
		SessionExpiry:      time.Duration(limits.GetSessionExpiryMs()) * time.Millisecond,
		Durable:            msg.GetDurable(),
		MaxUserSessions:    int(limits.GetSessionsPerUser()),
		MaxStoredBytes:     int64(limits.GetStoredBytesPerCaller()),
		MaxUserStoredBytes: int64(limits.GetStoredBytesPerUser()),
		SleepAfter:         time.Duration(limits.GetSleepAfterMs()) * time.Millisecond,
		ReleaseAfter:       time.Duration(limits.GetReleaseAfterMs()) * time.Millisecond,
	}, nil
}

func (c *Client) withHeaders(ctx context.Context, requestID string) (context.Context, http.Header) {
	ctx, info := connect.NewClientContext(ctx)
	header := info.RequestHeader()
	header.Set("Authorization", c.authorization)
	header.Set(protoconv.HeaderRequestID, requestID)
	traceparent.Set(ctx, header)
	return ctx, header
}
