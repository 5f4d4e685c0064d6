// Package e2b is the provider that runs each sandbox in a Firecracker virtual machine at E2B. Its
// tier is [sandbox.IsolationVM] if the start-up runs show that a box has a kernel of its own, and
// otherwise [sandbox.IsolationContainer].
//
// It has been tested against a local stand-in, and has not been run against the live service.
package e2b

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/loopback"
	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/internal/run"
	"github.com/plimsoll-sandbox/plimsoll/providers/e2b/internal/service"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Config holds the provider's settings. Only APIKey is required.
type Config struct {
	// APIKey is the E2B team's key. It is sent only to the API, and never enters a box.
	APIKey string
	// Template is one that docker/e2b-template.mjs made: its name or ID, optionally followed by a colon
	// and a tag or a build's ID. The default is "plimsoll".
	Template string
	// Expiry is how long E2B keeps a box that this process no longer renews. So it is the most that
	// a crash costs for each box, and how long a session's box waits for the next daemon. The
	// default is 5 minutes, the least 3 seconds, and the most an hour.
	Expiry time.Duration

	// Domain is the service's domain, "e2b.app" by default.
	Domain string
	// APIURL and SandboxURL replace the addresses that are derived from Domain. Each must be https, or on loopback.
	APIURL, SandboxURL string

	// MaxBoxes is 16 by default, which with the ready boxes stays within the 20 of E2B's smallest plan.
	// The template sets a machine's size: it must have no more processors than CPUs, and more memory than
	// the limit.
	sandbox.Boxes
}

// New starts the provider and finds its tier with real runs. It fails if it cannot enforce a limit.
func New(ctx context.Context, config Config) (*sandbox.Provider, error) {
	b := &backend{}
	if err := b.start(ctx, config); err != nil {
		return nil, errors.Join(fmt.Errorf("e2b: %w", err), b.Close())
	}
	return run.NewProvider(b), nil
}

type backend struct {
	*box.Pool
	api *service.Client
}

func (b *backend) start(ctx context.Context, config Config) error {
	boxes, err := box.Configure(config.Boxes)
	if err != nil {
		return err
	}
	expiry := cmp.Or(config.Expiry, 5*time.Minute)
	if expiry < 3*time.Second || expiry > time.Hour {
		return errors.New("the expiry must be between 3 seconds and an hour")
	}
	b.api, err = newClient(&config)
	if err != nil {
		return err
	}
	boxes.OwnKernel = true
	boxes.OwnUsers = true
	boxes.MaxBoxes = cmp.Or(config.MaxBoxes, 16)
	template, tag, _ := strings.Cut(cmp.Or(config.Template, "plimsoll"), ":")
	provider := &boxProvider{
		api:       b.api,
		template:  template,
		tag:       tag,
		expiry:    expiry,
		diskBytes: boxes.Limits.DiskBytes,
	}
	b.Pool = box.NewPool(provider, boxes)
	proof, err := b.Prove(ctx)
	var tier sandbox.Isolation
	if err == nil {
		tier, err = findTier(proof, &boxes, provider.wholeMachine, func() (string, error) { return b.SharedKernel(ctx, proof) })
	}
	if err != nil {
		return fmt.Errorf("the start-up run failed: %w", err)
	}
	// E2B gives no digest of a template's content.
	proof.Facts = append(proof.Facts, "the digest is of the template's ID, "+provider.reference())
	b.Offer("e2b", tier, "sha256:"+record.Hash([]byte(provider.reference())), proof)
	return nil
}

func newClient(config *Config) (*service.Client, error) {
	if config.APIKey == "" {
		return nil, errors.New("no key is set: E2B_API_KEY is required")
	}
	domain := cmp.Or(config.Domain, "e2b.app")
	c := &service.Client{
		APIKey:     config.APIKey,
		Domain:     domain,
		APIURL:     strings.TrimSuffix(cmp.Or(config.APIURL, "https://api."+domain), "/"),
		SandboxURL: strings.TrimSuffix(config.SandboxURL, "/"),
		HTTP: &http.Client{
			Transport: &http.Transport{
				Proxy:               http.ProxyFromEnvironment,
				ForceAttemptHTTP2:   true,
				MaxIdleConnsPerHost: 32,
				IdleConnTimeout:     time.Minute,
				HTTP2:               &http.HTTP2Config{SendPingTimeout: 15 * time.Second},
			},
			// A redirect would take the key along.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	for _, address := range []string{c.APIURL, cmp.Or(c.SandboxURL, c.APIURL)} {
		if !protectsKey(address) {
			return nil, fmt.Errorf("%q is neither an https address nor on loopback", address)
		}
	}
	return c, nil
}

// protectsKey reports whether a secret can be sent to an address without crossing a network in the clear.
func protectsKey(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	return u.Scheme == "https" || (u.Scheme == "http" && loopback.Is(u.Hostname()))
}

func (b *backend) Close() error {
	if b.Pool != nil {
		b.Pool.Close()
		b.api.HTTP.CloseIdleConnections()
	}
	return nil
}
