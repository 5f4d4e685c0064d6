package wasm

import (
	"context"
	"fmt"
	"os"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/privatefs"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm/internal/simulators"
)

// ErrSimulatorsNotFound means that [New] was asked for the shipped simulators, and found
// none. [BuildSimulators] makes them.
var ErrSimulatorsNotFound = simulators.ErrNotFound

// BuildSimulators compiles the shipped simulators into cacheDir with the `go` command, unless
// they are there already, and returns their folder. Their source is a part of this program. An
// empty cacheDir means the default of [Config.CacheDir].
func BuildSimulators(ctx context.Context, cacheDir string) (dir string, err error) {
	if cacheDir, err = privatefs.CacheDir(cacheDir); err == nil {
		dir, err = simulators.Build(ctx, cacheDir)
	}
	if err != nil {
		return "", fmt.Errorf("wasm: building the simulators: %w", err)
	}
	return dir, nil
}

// findSimulators reads the simulators that config asks for. It compiles none of them.
func findSimulators(ctx context.Context, config *Config, cacheDir string) (*simulators.Set, error) {
	set := &simulators.Set{CacheDir: cacheDir}
	if config.ShippedSimulators {
		folder, err := simulators.Shipped(cacheDir)
		if err == nil {
			err = set.Add(ctx, folder)
		}
		if err != nil {
			return nil, err
		}
	}
	if config.SimulatorDir != "" {
		if err := set.Add(ctx, os.DirFS(config.SimulatorDir)); err != nil {
			return nil, fmt.Errorf("the simulators' folder %s: %w", config.SimulatorDir, err)
		}
	}
	return set, nil
}
