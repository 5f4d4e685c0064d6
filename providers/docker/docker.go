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
	"math"
	"net/http"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/internal/dispatch"
	"github.com/plimsoll-sandbox/plimsoll/internal/frame"
	"github.com/plimsoll-sandbox/plimsoll/internal/size"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker/internal/engineapi"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	minMemory    = 192 << 20
	minProcesses = 64
)

// Config holds the provider's settings. The zero Config is ready to use.
type Config struct {
	// Host is the engine's unix:// or tcp:// address. The default is DOCKER_HOST, or
	// else /var/run/docker.sock.
	Host string
	// Runtime is its name in the engine, such as "runsc". The default is the engine's.
	Runtime string
	// Image is "plimsoll/sandbox" by default. It is never pulled.
	Image string

	// Limits.MemoryBytes is 1 GiB by default, and includes the files.
	Limits sandbox.Limits
	// CPUs is one box's share of processors. The default is 1.
	CPUs float64
	// Processes bounds one box's processes and threads. The default is 256.
	Processes int

	// PoolSize is how many unused boxes are kept ready. The default is 2, and a negative
	// number keeps none.
	PoolSize int
	// MaxBoxes bounds those in use, idle sessions' included. The default is one for each
	// 256 MiB of the engine's memory.
	MaxBoxes int
	// PauseAfter is how long a session is idle before its box is paused. The default is 30 seconds.
	PauseAfter time.Duration

	// CacheDir holds the lock files by which a later start knows that this one has died,
	// and removes its containers. The default is "plimsoll" in the user's cache folder.
	CacheDir string
}

// What can be missing, for [errors.Is].
var (
	ErrNoEngine  = errors.New("no Docker engine")
	ErrNoRuntime = errors.New("no such runtime")
	ErrNoImage   = errors.New("no such image")
)

// New starts the provider and proves its tier with a real run. It fails if it cannot
// enforce a limit, or if the runtime has gVisor's name and is not gVisor.
func New(ctx context.Context, config Config) (*sandbox.Provider, error) {
	b := &backend{}
	if err := b.start(ctx, config); err != nil {
		return nil, errors.Join(fmt.Errorf("docker: %w", err), b.Close())
	}
	return dispatch.NewProvider(b), nil
}

type backend struct {
	*box.Pool
	engine      *engineapi.Client
	owner       *owner
	description sandbox.Description
}

func (b *backend) start(ctx context.Context, config Config) (err error) {
	limits := config.Limits.WithDefaults()
	limits.MemoryBytes = cmp.Or(limits.MemoryBytes, 1<<30)
	config.Limits, config.CPUs, config.Processes = limits, cmp.Or(config.CPUs, 1), cmp.Or(config.Processes, 256)
	if limits.MemoryBytes < minMemory || config.Processes < minProcesses {
		return fmt.Errorf("a box needs at least %s of memory and %d processes", size.Format(minMemory), minProcesses)
	}
	if b.engine, err = engineapi.Connect(ctx, config.Host); err != nil {
		return fmt.Errorf("%w: %w", ErrNoEngine, err)
	}
	info, err := b.engine.Info(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoEngine, err)
	}
	rt, err := findRuntime(&info, config.Runtime)
	if err != nil {
		return err
	}
	name := cmp.Or(config.Image, "plimsoll/sandbox")
	image, err := b.engine.Image(ctx, name)
	switch {
	case engineapi.IsStatus(err, http.StatusNotFound):
		return fmt.Errorf("%w as %s: build it with make docker-images", ErrNoImage, name)
	case err != nil:
		return err
	case len(image.Config.Volumes) > 0:
		return fmt.Errorf("the image %s has a VOLUME, which would be writable with no limit", name)
	}

	b.owner = newOwner(b.engine, config.CacheDir)
	b.Pool = box.NewPool(box.Config{
		Provider:   newMaker(b.owner, image.ID, rt, &config),
		Settings:   frame.Settings{Limits: limits, Threads: int(math.Ceil(config.CPUs)), OwnKernel: rt.configuredAsGVisor, Processes: config.Processes},
		Size:       cmp.Or(config.PoolSize, 2),
		MaxBoxes:   cmp.Or(config.MaxBoxes, max(8, int(info.MemTotal>>28))),
		PauseAfter: cmp.Or(config.PauseAfter, 30*time.Second),
	})
	proof, err := b.Prove(ctx)
	if proof != nil {
		err = errors.Join(rt.check(proof, &config), err)
	}
	if err != nil {
		return fmt.Errorf("the start-up run under %s failed: %w", rt.name, err)
	}
	tier, facts := rt.judge(proof, &config)
	b.description = sandbox.Description{
		Provider: "docker", Isolation: tier, Evidence: sandbox.Evidence{Digest: image.ID, Facts: facts},
		Languages: box.Languages, Packages: proof.Packages, Projects: true, Limits: limits, Simulators: proof.Simulators,
	}
	b.Fill()
	return nil
}

func (b *backend) Describe() sandbox.Description { return b.description }

func (b *backend) Close() error {
	if b.Pool != nil {
		b.Pool.Close()
		b.owner.close()
	}
	if b.engine != nil {
		b.engine.Close()
	}
	return nil
}
