// Package engine connects Docker's Go client to the engine that the docker command would use.
package engine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/docker/cli/cli/connhelper"
	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/versions"
	"github.com/docker/docker/client"
	"go.opentelemetry.io/otel/trace/noop"
)

// oldestAPI is the version that Docker 20.10 speaks.
const oldestAPI = "1.41"

// ErrUnsupported is for an engine that answers, but on which boxes cannot be made.
var ErrUnsupported = errors.New("the engine is not supported")

// A Client is Docker's own client, connected to one engine. It is safe for concurrent use.
type Client struct {
	*client.Client
	// Host is the engine's address, in the form that DOCKER_HOST takes.
	Host   string
	target endpoint
}

// Connect reaches the engine at host, and agrees on an API version. If host is empty, the engine
// is the one that the docker command would use. The errors name the address and its source.
func Connect(ctx context.Context, host string) (*Client, error) {
	target, err := findEndpoint(host)
	if err != nil {
		return nil, err
	}
	docker, err := newClient(target)
	if err != nil {
		return nil, target.failed(err)
	}
	c := &Client{Client: docker, Host: target.host, target: target}
	if err := c.checkVersion(ctx); err != nil {
		return nil, errors.Join(target.failed(err), c.Close())
	}
	return c, nil
}

func newClient(target endpoint) (*client.Client, error) {
	scheme, _, _ := strings.Cut(target.host, "://")
	if !slices.Contains([]string{"unix", "tcp", "ssh", "npipe"}, scheme) {
		return nil, errors.New("the address must start with unix://, tcp://, ssh:// or npipe://")
	}
	transport := &http.Transport{MaxIdleConnsPerHost: 16}
	if scheme == "tcp" {
		transport.TLSClientConfig = target.tls
	}
	options := []client.Opt{
		client.WithHTTPClient(&http.Client{Transport: transport, CheckRedirect: client.CheckRedirect}),
		client.WithAPIVersionNegotiation(),
		// The client's spans would put the engine's address and every box's name in the caller's trace.
		client.WithTraceProvider(noop.NewTracerProvider()),
	}

	ssh, err := connhelper.GetConnectionHelper(target.host)
	if err != nil {
		return nil, err
	}
	if ssh != nil {
		options = append(options, client.WithHost(ssh.Host), client.WithDialContext(dialSSH(ssh)))
	} else {
		options = append(options, client.WithHost(target.host))
	}
	docker, err := client.NewClientWithOpts(options...)
	// A box's stream cannot go through an HTTP proxy, so no other request does.
	transport.Proxy = nil
	return docker, err
}

// checkVersion fails for an engine that does not answer, is Podman, or is too old.
func (c *Client) checkVersion(ctx context.Context) error {
	version, err := c.ServerVersion(ctx)
	if err != nil {
		return err
	}
	isPodman := slices.ContainsFunc(version.Components, func(part types.ComponentVersion) bool {
		return strings.HasPrefix(part.Name, "Podman")
	})
	if isPodman {
		return fmt.Errorf("%w: it is Podman, which takes no seccomp profile through Docker's API and does not say which runtime a container got", ErrUnsupported)
	}
	if versions.LessThan(version.APIVersion, oldestAPI) {
		return fmt.Errorf("%w: it speaks API %s, and Docker 20.10 or later is needed", ErrUnsupported, version.APIVersion)
	}
	return nil
}

// WithAddress adds to an error the engine's address, and what chose that engine. The result is for the
// operator, and not for callers of the daemon.
func (c *Client) WithAddress(err error) error { return c.target.failed(err) }

// List returns the containers, in any state, that have a label, given as KEY or KEY=VALUE.
func (c *Client) List(ctx context.Context, label string) ([]container.Summary, error) {
	return c.ContainerList(ctx, container.ListOptions{All: true, Filters: filters.NewArgs(filters.Arg("label", label))})
}

// HideAddress returns an error that a caller of the daemon may see.
// The client's own errors name the engine's socket or host when a connection fails.
func HideAddress(err error) error {
	if _, ok := errors.AsType[sshError](err); ok {
		return errors.New("the Docker engine cannot be reached over ssh")
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		// A failure to send a body is one such error inside another, and each names the address.
		if _, nested := errors.AsType[*net.OpError](failure.Err); nested {
			return HideAddress(failure.Err)
		}
		return fmt.Errorf("the Docker engine cannot be reached: %w", failure.Err)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("the Docker engine did not answer: %w", failure.Err)
	}
	if client.IsErrConnectionFailed(err) {
		return errors.New("the Docker engine cannot be reached")
	}
	return err
}
