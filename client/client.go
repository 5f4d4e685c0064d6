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

	rpc "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1/plimsollv1connect"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/loopback"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/traceparent"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/wait"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// DefaultURL is where a daemon listens unless told otherwise.
const DefaultURL = "http://127.0.0.1:8750"

// maxAnswerBytes bounds the memory that a daemon can make this client use for one answer.
const maxAnswerBytes = 1 << 30

// Config says how to reach a daemon.
type Config struct {
	// URL is the daemon's address. The default is [DefaultURL].
	URL string
	// Token is a caller's bearer token, or a session token. It is required.
	Token string
	// CAFile, if set, holds the PEM certificates to trust in place of the system's.
	CAFile string
	// AllowInsecureHTTP permits plain HTTP beyond loopback. Anyone on the way can then
	// read the token, and forge answers whose receipts verify.
	AllowInsecureHTTP bool
	// Transport, if set, replaces the default transport. CAFile is then ignored.
	Transport http.RoundTripper
	// Reconnect is how long a call about a session keeps trying to reach a daemon that is
	// down or shutting down. The default is a minute, or 3 seconds until the daemon has
	// answered once. If it is negative, nothing is sent twice.
	Reconnect time.Duration
	// BusyWait is how long a call keeps being sent again after refusals for capacity, with the pauses
	// that they advise. The default is a minute. If it or Reconnect is negative, the first refusal stands.
	BusyWait time.Duration
	// OnCall, if set, gets each call that Run has checked, before Run returns: see attest.Bundle.OnCall.
	// It may be called concurrently, and may use the session. Its error becomes a [*HandError].
	OnCall func(ctx context.Context, call Call) error
}

// A Client calls one daemon as one caller. It is safe for concurrent use.
type Client struct {
	// Sandbox runs each call in a fresh sandbox.
	Sandbox sandbox.Sandbox

	rpc           rpc.SandboxServiceClient
	usage         rpc.UsageServiceClient
	http          *http.Client
	authorization string
	reconnect     time.Duration
	busyWait      time.Duration
	onCall        func(context.Context, Call) error
	// reached is set once the daemon has answered a request that runs no code. See [Config.Reconnect].
	reached atomic.Bool
}

// New returns a client. It does not connect yet.
func New(config Config) (*Client, error) {
	base, err := url.Parse(cmp.Or(config.URL, DefaultURL))
	switch {
	case err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https"):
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
		transport, err = newTransport(config.CAFile)
		if err != nil {
			return nil, fmt.Errorf("client: %w", err)
		}
	}
	c := &Client{
		authorization: "Bearer " + token,
		reconnect:     config.Reconnect,
		busyWait:      cmp.Or(config.BusyWait, wait.DefaultPatience),
		onCall:        config.OnCall,
		http: &http.Client{
			Transport: transport,
			// A redirect could send the token and the code somewhere that the caller did not name.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	if config.Reconnect < 0 {
		c.busyWait = 0
	}
	options := []connect.ClientOption{connect.WithReadMaxBytes(maxAnswerBytes)}
	if loopback.Is(base.Hostname()) {
		// This turns compression off, since on loopback it would only cost time.
		options = append(options, connect.WithAcceptCompression("gzip", nil, nil))
	}
	c.rpc = rpc.NewSandboxServiceClient(c.http, base.String(), options...)
	c.usage = rpc.NewUsageServiceClient(c.http, base.String(), options...)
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

// withHeaders returns a context for one attempt at a request, and that attempt's headers.
func (c *Client) withHeaders(ctx context.Context, requestID string) (context.Context, http.Header) {
	ctx, info := connect.NewClientContext(ctx)
	header := info.RequestHeader()
	header.Set("Authorization", c.authorization)
	header.Set(protoconv.HeaderRequestID, requestID)
	traceparent.Set(ctx, header)
	return ctx, header
}
