//go:build linux

package gvisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/machine"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/internal/run"
	"github.com/plimsoll-sandbox/plimsoll/providers/gvisor/internal/cache"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A backend is a pool of gVisor sandboxes.
type backend struct {
	box.CheckpointingPool
	provider *boxProvider
}

func start(ctx context.Context, config Config) (*sandbox.Provider, error) {
	boxes, err := box.Configure(config.Boxes)
	if err != nil {
		return nil, err
	}
	boxes.OwnKernel = true
	boxes.NamedPipes = true
	boxes.MaxBoxes = cmp.Or(config.MaxBoxes, max(4, int(machine.MemoryBytes()>>29)))
	if os.Geteuid() != 0 && !config.Rootless {
		return nil, fmt.Errorf("%w: run as root, or set SANDBOX_GVISOR_ROOTLESS=on to do without (docs/gvisor.md)", ErrNotRoot)
	}
	files, err := cache.Open(config.CacheDir)
	if err != nil {
		return nil, err
	}
	if err := restorePrograms(config.BackupDir, files); err != nil {
		return nil, err
	}
	programs, err := findPrograms(files, config)
	if err != nil {
		return nil, err
	}
	provider := newBoxProvider(files, programs, &boxes, config.Rootless)
	b := &backend{CheckpointingPool: box.NewCheckpointingPool(provider, boxes), provider: provider}
	proof, err := b.Prove(ctx)
	if err == nil && !proof.GVisor() {
		err = errors.New("code in the box runs on another kernel than gVisor")
	}
	if err == nil {
		err = proof.CheckRlimit(&boxes)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("the start-up run failed: %w", err), b.Close())
	}
	proof.Facts = append(proof.Facts, limitsFact(&boxes, config.Rootless), "runsc is started with no engine, and "+box.GVisorFact+", after each restore too")
	b.Offer("gvisor", sandbox.IsolationKernel, programs.digest(), proof)
	return run.NewProvider(b), nil
}

// findPrograms brings the configured runsc and image into the cache, or finds those of `make gvisor`.
func findPrograms(files *cache.Cache, config Config) (programs, error) {
	runsc, err := files.FindRunsc(config.Runsc)
	if config.Runsc == "" && errors.Is(err, fs.ErrNotExist) {
		return programs{}, notBuilt("runsc", files)
	}
	if err != nil {
		return programs{}, fmt.Errorf("runsc: %w", err)
	}
	rootFS, err := files.FindRootFS(config.Image)
	if config.Image == "" && errors.Is(err, fs.ErrNotExist) {
		return programs{}, notBuilt("root file system", files)
	}
	if err != nil {
		return programs{}, fmt.Errorf("the image: %w", err)
	}
	return programs{runsc: runsc, rootFS: rootFS}, nil
}

func notBuilt(what string, files *cache.Cache) error {
	return fmt.Errorf("%s has no %s, since %w: run make gvisor as this user, or set PLIMSOLL_CACHE_DIR to where it was run", files.Dir(), what, ErrNotBuilt)
}

// limitsFact is the evidence's line on what enforces the limits.
func limitsFact(config *box.Config, rootless bool) string {
	if rootless {
		return fmt.Sprintf("no cgroup: the supervisor alone enforces the limits of %s and %d processes, and nothing limits the CPUs",
			size.Format(config.Limits.MemoryBytes), config.Processes)
	}
	return config.Summary() + ", read back from each box's cgroup"
}

func (b *backend) Close() error {
	b.Pool.Close()
	b.provider.close()
	return nil
}
