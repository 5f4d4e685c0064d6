package engineapi

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// Info is what an engine says of itself.
type Info struct {
	OSType         string
	MemTotal       int64
	DefaultRuntime string
	Runtimes       map[string]struct{ Path, RuntimeType string }
	// These say which limits its kernel can enforce.
	MemoryLimit, PidsLimit bool
	CPUQuota               bool `json:"CpuCfsQuota"`
}

// An Image is a local image.
type Image struct {
	ID     string
	Config struct{ Volumes map[string]struct{} }
}

// A Spec is a container to create.
type Spec struct {
	Image, User, WorkingDir, Hostname string
	Entrypoint                        []string
	Labels                            map[string]string
	Healthcheck                       struct{ Test []string }

	OpenStdin, StdinOnce                    bool
	AttachStdin, AttachStdout, AttachStderr bool

	HostConfig HostConfig
}

// HostConfig is a container's walls and limits.
type HostConfig struct {
	Runtime, NetworkMode, IpcMode string
	ReadonlyRootfs, Init          bool
	CapDrop, CapAdd, SecurityOpt  []string
	DNS                           []string `json:"Dns"`
	DNSSearch                     []string `json:"DnsSearch"`
	Tmpfs                         map[string]string
	LogConfig                     struct{ Type string }

	Memory, MemorySwap, PidsLimit int64
	NanoCPUs                      int64 `json:"NanoCpus"`
}

// A Container is one as it was inspected.
type Container struct {
	Image      string
	Config     struct{ Labels map[string]string }
	HostConfig HostConfig
	State      struct{ Running, Paused, OOMKilled bool }
}

// A Summary is a container in a list.
type Summary struct {
	ID, State string
	Names     []string
	Labels    map[string]string
}

// Name is the container's own, without the slash.
func (s *Summary) Name() string {
	for _, name := range s.Names {
		if name = strings.TrimPrefix(name, "/"); !strings.Contains(name, "/") {
			return name
		}
	}
	return s.ID
}

// Paused reports whether it was frozen when it was listed.
func (s *Summary) Paused() bool { return s.State == "paused" }

func get[T any](ctx context.Context, c *Client, path string) (result T, err error) {
	err = c.call(ctx, http.MethodGet, path, nil, &result)
	return result, err
}

// Info describes the engine.
func (c *Client) Info(ctx context.Context) (Info, error) { return get[Info](ctx, c, "/info") }

// Image looks an image up. It pulls nothing.
func (c *Client) Image(ctx context.Context, name string) (Image, error) {
	return get[Image](ctx, c, (&url.URL{Path: "/images/" + name + "/json"}).EscapedPath())
}

// Inspect reads a container's settings and state back.
func (c *Client) Inspect(ctx context.Context, name string) (Container, error) {
	return get[Container](ctx, c, "/containers/"+name+"/json")
}

// List returns the containers, in any state, that have a label, given as KEY or KEY=VALUE.
func (c *Client) List(ctx context.Context, label string) ([]Summary, error) {
	filters, _ := json.Marshal(map[string][]string{"label": {label}})
	return get[[]Summary](ctx, c, "/containers/json?all=1&filters="+url.QueryEscape(string(filters)))
}

// Create makes a container under a name, so that it can be removed even if the answer is lost.
func (c *Client) Create(ctx context.Context, name string, spec *Spec) error {
	return c.call(ctx, http.MethodPost, "/containers/create?name="+name, spec, nil)
}

// Do is "start", "pause", "unpause" or "wait".
func (c *Client) Do(ctx context.Context, action, name string) error {
	return c.call(ctx, http.MethodPost, "/containers/"+name+"/"+action, nil, nil)
}

// Rename fails if the container no longer has that name.
func (c *Client) Rename(ctx context.Context, name, to string) error {
	return c.call(ctx, http.MethodPost, "/containers/"+name+"/rename?name="+to, nil, nil)
}

// Remove kills and removes a container. One that is gone is no error.
func (c *Client) Remove(ctx context.Context, name string) error {
	err := c.call(ctx, http.MethodDelete, "/containers/"+name+"?force=1&v=1", nil, nil)
	if IsStatus(err, http.StatusNotFound) {
		return nil
	}
	return err
}

// Attach returns a container's standard input, and its output as [Demux] reads it.
func (c *Client) Attach(ctx context.Context, name string) (io.ReadWriteCloser, error) {
	return c.upgrade(ctx, "/containers/"+name+"/attach?stream=1&stdin=1&stdout=1&stderr=1", nil)
}

// Exec runs a command in a container as its user, and returns a stream like that of [Client.Attach].
func (c *Client) Exec(ctx context.Context, name string, command ...string) (io.ReadWriteCloser, error) {
	var made struct{ ID string }
	spec := map[string]any{"Cmd": command, "AttachStdin": true, "AttachStdout": true, "AttachStderr": true}
	if err := c.call(ctx, http.MethodPost, "/containers/"+name+"/exec", spec, &made); err != nil {
		return nil, err
	}
	return c.upgrade(ctx, "/exec/"+made.ID+"/start", struct{}{})
}

func (c *Client) upgrade(ctx context.Context, path string, body any) (io.ReadWriteCloser, error) {
	res, err := c.send(ctx, http.MethodPost, path, body,
		http.Header{"Connection": {"Upgrade"}, "Upgrade": {"tcp"}, "Content-Type": {"application/json"}})
	if err != nil {
		return nil, err
	}
	stream, ok := res.Body.(io.ReadWriteCloser)
	if !ok {
		return nil, errors.Join(errors.New("the engine did not attach"), res.Body.Close())
	}
	return stream, nil
}
