// Package docker is the provider that runs each sandbox in a container of its own. Its
// tier is [sandbox.IsolationContainer], or [sandbox.IsolationKernel] when both the
// runtime's configuration and a start-up run show gVisor.
//
// Whoever can use a Docker engine is root on its machine, so keep that in mind for the
// process that holds this provider.
package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/containerd/errdefs"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/internal/run"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker/internal/engine"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Config holds the provider's settings. The zero Config is ready to use.
type Config struct {
	// Host is the engine's address, in the form that DOCKER_HOST takes. By default the engine is the
	// one that the docker command would use: DOCKER_HOST, the current context, or the system's socket.
	Host string
	// Runtime is the name of one of the engine's runtimes, such as "runsc". The default is the engine's
	// own.
	Runtime string
	// Image is the image that boxes run, "plimsoll/sandbox" by default. It is never pulled.
	Image string

	// MaxBoxes is by default one for each 256 MiB of the engine's memory.
	sandbox.Boxes

	// CacheDir holds a lock file for each running provider. A later provider sees from it that this one
	// has died, and removes its containers. The default is "plimsoll" in the user's cache folder.
	CacheDir string
}

// [New] wraps one of these errors if the engine, the runtime or the image is missing. Test for them
// with [errors.Is].
var (
	ErrNoEngine  = errors.New("no Docker engine")
	ErrNoRuntime = errors.New("no such runtime")
	ErrNoImage   = errors.New("no such image")
)

// ErrUnsupportedEngine is for an engine that answers but cannot be used: Podman, or a Docker before 20.10.
// Such an error is also an [ErrNoEngine].
var ErrUnsupportedEngine = engine.ErrUnsupported

// New starts the provider and proves its tier with a real run. It fails if it cannot
// enforce a limit, or if the runtime has gVisor's name and is not gVisor.
func New(ctx context.Context, config Config) (*sandbox.Provider, error) {
	b := &backend{}
	if err := b.start(ctx, config); err != nil {
		return nil, errors.Join(fmt.Errorf("docker: %w", err), b.Close())
	}
	return run.NewProvider(b), nil
}

// A backend is a pool of containers. Its fields are nil until start has got that far.
type backend struct {
	*box.Pool
	engine *engine.Client
	owner  *owner
}

func (b *backend) start(ctx context.Context, config Config) error {
	boxes, err := box.Configure(config.Boxes)
	if err != nil {
		return err
	}
	b.engine, err = engine.Connect(ctx, config.Host)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoEngine, err)
	}
	info, err := b.engine.Info(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoEngine, err)
	}
	rt, err := findRuntime(&info, config.Runtime)
	if err != nil {
		return b.engine.WithAddress(err)
	}
	name := cmp.Or(config.Image, "plimsoll/sandbox")
	image, err := b.engine.ImageInspect(ctx, name)
	switch {
	case errdefs.IsNotFound(err):
		return fmt.Errorf("%w as %s: build it with make docker-images", ErrNoImage, name)
	case err != nil:
		return err
	case image.Config != nil && len(image.Config.Volumes) > 0:
		return fmt.Errorf("the image %s has a VOLUME, which would be writable with no limit", name)
	}

	b.owner = newOwner(b.engine, config.CacheDir)
	boxes.OwnKernel = rt.configuredAsGVisor
	boxes.MaxBoxes = cmp.Or(config.MaxBoxes, max(8, int(info.MemTotal>>28)))
	b.Pool = box.NewPool(newBoxProvider(b.owner, image.ID, rt, &boxes), boxes)
	proof, err := b.Prove(ctx)
	// Even a failed proof is checked against the runtime, since a misnamed runtime may explain the
	// failure.
	if proof != nil {
		err = errors.Join(rt.check(proof, &boxes), err)
	}
	if err != nil {
		return fmt.Errorf("the start-up run under %s failed: %w", rt.name, err)
	}
	b.Offer("docker", rt.tier(proof, &boxes), image.ID, proof)
	return nil
}

func (b *backend) Close() error {
	if b.Pool != nil {
		b.Pool.Close()
		b.owner.close()
	}
	if b.engine != nil {
		return b.engine.Close()
	}
	return nil
}
