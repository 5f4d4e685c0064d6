package docker

import (
	"context"
	_ "embed" // For the profile.
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/internal/dispatch"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker/internal/engineapi"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	engineTime = 30 * time.Second
	// When gVisor meets a cgroup's limit, the whole box dies. So the supervisor counts the
	// processes inside, and the cgroup stands further out, with room for gVisor's own tasks.
	gVisorTasksPerProcess = 12
	gVisorTasks           = 256
)

// seccompProfile is the allow-list of system calls. It binds the guest under runc. gVisor answers
// the guest's calls itself and does not apply it.
//
//go:embed seccomp.json
var seccompProfile string

// newSpec takes the image's ID, since its tag could be moved after it was inspected.
func newSpec(imageID string, rt runtime, config *box.Config) engineapi.Spec {
	tmpfs := func(bytes int64, access string) string {
		return fmt.Sprintf("rw,exec,nosuid,nodev,size=%d,%s", bytes, access)
	}
	disk := config.Limits.DiskBytes
	spec := engineapi.Spec{
		Image: imageID, Entrypoint: []string{box.Supervisor}, User: "0:0", WorkingDir: "/", Hostname: "sandbox",
		// The supervisor's input closes when this process dies, and that ends a box that is not kept.
		OpenStdin: true, StdinOnce: true, AttachStdin: true, AttachStdout: true, AttachStderr: true,
		HostConfig: engineapi.HostConfig{
			Runtime: rt.name, NetworkMode: "none", IpcMode: "none", ReadonlyRootfs: true,
			CapDrop: []string{"ALL"}, CapAdd: []string{"SETUID", "SETGID", "KILL"},
			SecurityOpt: []string{"no-new-privileges", "seccomp=" + seccompProfile},
			DNS:         []string{"127.0.0.1"}, DNSSearch: []string{"."}, // In place of the host's.
			Tmpfs: map[string]string{
				"/work":    tmpfs(disk, "uid=1000,gid=1000,mode=0755"),
				"/tmp":     tmpfs(disk, "mode=1777"),
				"/dev/shm": tmpfs(min(disk, 64<<20), "mode=1777"),
			},
			Memory: config.Limits.MemoryBytes, PidsLimit: int64(config.Processes), NanoCPUs: int64(config.CPUs * 1e9),
		},
	}
	spec.Healthcheck.Test = []string{"NONE"}
	host := &spec.HostConfig
	host.LogConfig.Type = "none"
	if rt.configuredAsGVisor {
		host.Memory += box.GVisorMemory
		host.PidsLimit = host.PidsLimit*gVisorTasksPerProcess + gVisorTasks
	}
	host.MemorySwap = host.Memory // No swap.
	return spec
}

type maker struct {
	engine *engineapi.Client
	owner  *owner
	spec   engineapi.Spec
	// recipe is a digest of all that decides a box's walls.
	recipe string
}

func newMaker(o *owner, imageID string, rt runtime, config *box.Config) *maker {
	spec := newSpec(imageID, rt, config)
	recipe, _ := json.Marshal([]any{spec, rt.program})
	return &maker{engine: o.engine, owner: o, spec: spec, recipe: record.Hash(recipe)}
}

// Create does not abandon a step when ctx ends, since the engine would finish it unseen.
func (m *maker) Create(ctx context.Context) (_ box.Box, err error) {
	steps, cancel := context.WithTimeout(context.WithoutCancel(ctx), engineTime)
	defer cancel()
	name := "plimsoll-" + strings.ToLower(dispatch.NewID())
	c := &container{engine: m.engine, owner: m.owner, firstName: name, name: name}
	spec := m.spec
	spec.Labels = m.owner.labels(name)
	spec.Labels[labelRecipe] = m.recipe
	m.owner.adopt(name)
	for _, step := range []func() error{
		func() error { return m.engine.Create(steps, c.name, &spec) },
		func() error { return m.readBack(steps, c.name) },
		func() (err error) { c.stream, err = m.engine.Attach(steps, c.name); return err },
		func() error { return m.engine.Do(steps, "start", c.name) },
	} {
		if err = ctx.Err(); err == nil {
			err = step()
		}
		if err != nil {
			c.Destroy()
			return nil, err
		}
	}
	c.Demux = engineapi.NewDemux(c.stream, &c.stderr)
	return c, nil
}

// readBack catches an engine that dropped a limit, which it does with only a warning.
func (m *maker) readBack(ctx context.Context, name string) error {
	made, err := m.engine.Inspect(ctx, name)
	if err != nil {
		return err
	}
	got, want := &made.HostConfig, &m.spec.HostConfig
	if made.Config.Labels[labelRecipe] != m.recipe || made.Image != m.spec.Image ||
		got.Runtime != want.Runtime || got.NetworkMode != want.NetworkMode || !got.ReadonlyRootfs ||
		got.Memory != want.Memory || got.NanoCPUs != want.NanoCPUs || got.PidsLimit != want.PidsLimit {
		return errors.New("the engine did not keep the container's limits")
	}
	return nil
}

type container struct {
	*engineapi.Demux
	stream io.ReadWriteCloser
	stderr box.LastWords
	engine *engineapi.Client
	owner  *owner
	// name changes when the box is kept. firstName is in its labels for good.
	firstName, name string
	// paused is set while it may be.
	paused bool
}

func (c *container) Write(p []byte) (int, error) { return c.stream.Write(p) }

func (c *container) Close() error { return c.stream.Close() }

func (c *container) Pause(ctx context.Context) error {
	c.paused = true
	return c.engine.Do(ctx, "pause", c.name)
}

func (c *container) Resume(ctx context.Context) error {
	err := c.engine.Do(ctx, "unpause", c.name)
	if c.paused = err != nil; c.paused {
		switch made, inspectErr := c.engine.Inspect(ctx, c.name); {
		case engineapi.IsStatus(inspectErr, http.StatusNotFound), inspectErr == nil && !made.State.Running:
			return sandbox.ErrSandboxGone
		case inspectErr == nil && !made.State.Paused:
			c.paused = false
			return nil
		}
	}
	return err
}

func (c *container) Autopsy(ctx context.Context) box.Death {
	_ = c.stream.Close()
	// The stream ends a moment before the engine knows why.
	waiting, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_ = c.engine.Do(waiting, "wait", c.name)
	made, _ := c.engine.Inspect(ctx, c.name)
	return box.Death{OutOfMemory: made.State.OOMKilled, LastWords: c.stderr.String()}
}

// Destroy leaves to the sweep whatever it cannot remove now.
func (c *container) Destroy() {
	ctx, cancel := context.WithTimeout(context.Background(), engineTime)
	defer cancel()
	defer c.owner.disown(c.name)
	if c.stream != nil {
		_ = c.stream.Close()
	}
	_ = remove(ctx, c.engine, c.name, c.paused)
}

// remove wakes a paused container first. gVisor takes no signal for one, and the engine
// waits ten seconds before it tries another way.
func remove(ctx context.Context, engine *engineapi.Client, name string, paused bool) error {
	if paused {
		_ = engine.Do(ctx, "unpause", name)
	}
	return engine.Remove(ctx, name)
}
