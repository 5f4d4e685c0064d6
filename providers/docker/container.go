package docker

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker/internal/engine"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A containerBox is a [box.Box] in a container.
type containerBox struct {
	// The stream is the supervisor's standard input and output. It is nil until the box is attached to.
	io.ReadWriteCloser
	stderr box.OutputHead
	engine *engine.Client
	owner  *owner
	// firstName is the name that the container was made with. It stays in a label, and a session finds the
	// box by it.
	firstName string
	// name is the container's present name, which changes whenever a host keeps or takes over the box.
	name string
	// paused is set whenever the container may be paused, even if that is not certain.
	paused bool
}

func (b *containerBox) Pause(ctx context.Context) error {
	b.paused = true
	return engine.HideAddress(b.engine.ContainerPause(ctx, b.name))
}

// Resume returns [sandbox.ErrSandboxGone] if the container has ended.
func (b *containerBox) Resume(ctx context.Context) error {
	err := b.engine.ContainerUnpause(ctx, b.name)
	b.paused = err != nil
	if err == nil {
		return nil
	}
	// The engine also refuses when the container has ended, or was not paused.
	state, stateErr := b.state(ctx)
	switch {
	case errdefs.IsNotFound(stateErr), stateErr == nil && !state.Running:
		return sandbox.ErrSandboxGone
	case stateErr == nil && !state.Paused:
		b.paused = false
		return nil
	}
	return engine.HideAddress(err)
}

func (b *containerBox) state(ctx context.Context) (container.State, error) {
	found, err := b.engine.ContainerInspect(ctx, b.name)
	if err != nil {
		return container.State{}, err
	}
	if found.ContainerJSONBase == nil || found.State == nil {
		return container.State{}, errors.New("the engine did not give the container's state")
	}
	return *found.State, nil
}

func (b *containerBox) ExitStatus(ctx context.Context) box.Exit {
	_ = b.Close()
	// The stream ends a moment before the engine knows why.
	waiting, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	ended, failed := b.engine.ContainerWait(waiting, b.name, container.WaitConditionNotRunning)
	select {
	case <-ended:
	case <-failed:
	}
	state, _ := b.state(ctx)
	return box.Exit{OutOfMemory: state.OOMKilled, Stderr: b.stderr.String()}
}

// Destroy removes the container. If that fails, the owner's next sweep tries again.
func (b *containerBox) Destroy() {
	ctx, cancel := context.WithTimeout(context.Background(), engineTime)
	defer cancel()
	defer b.owner.disown(b.name)
	if b.ReadWriteCloser != nil {
		_ = b.Close()
	}
	_ = remove(ctx, b.engine, b.name, b.paused)
}

// remove kills and removes a container. One that is already gone is no error.
func remove(ctx context.Context, docker *engine.Client, name string, paused bool) error {
	// gVisor takes no signal for a paused container, and the engine waits ten seconds before it tries another way.
	if paused {
		_ = docker.ContainerUnpause(ctx, name)
	}
	err := docker.ContainerRemove(ctx, name, container.RemoveOptions{Force: true, RemoveVolumes: true})
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}
