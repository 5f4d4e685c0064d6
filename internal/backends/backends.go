// Package backends starts the provider that the settings name. It is the only place
// that knows them all.
package backends

import (
	"context"
	"errors"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/quickjs/engine"
	"github.com/plimsoll-sandbox/plimsoll/internal/settings"
	"github.com/plimsoll-sandbox/plimsoll/providers/disabled"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Options are what a program asks of the wasm provider.
type Options struct {
	// Trials loads the simulators.
	Trials bool
	// If OnFetch is set, a missing engine is fetched, and if OnBuild is, missing simulators are
	// built. Each is first called with a notice for the user.
	OnFetch, OnBuild func(notice string)
}

// Open starts the provider.
func Open(ctx context.Context, s *settings.Settings, options Options) (*sandbox.Provider, error) {
	switch s.Provider {
	case "wasm":
		return openWasm(ctx, s, options)
	case "docker":
		return docker.New(ctx, DockerConfig(s))
	default:
		return disabled.New(), nil
	}
}

// DockerConfig is the docker provider's part of the settings.
func DockerConfig(s *settings.Settings) docker.Config {
	return docker.Config{
		Runtime: s.DockerRuntime, Image: s.DockerImage, CacheDir: s.CacheDir,
		Limits: s.Limits, CPUs: s.CPUs, Processes: s.Processes,
		PoolSize: s.PoolSize, MaxBoxes: s.MaxBoxes, PauseAfter: s.PauseAfter,
	}
}

func openWasm(ctx context.Context, s *settings.Settings, options Options) (*sandbox.Provider, error) {
	config := wasm.Config{Limits: s.Limits, EnginePath: s.WasmEngine, CacheDir: s.CacheDir, KeptBytes: s.WasmKeptBytes}
	if options.Trials {
		config.ShippedSimulators, config.SimulatorDir = true, s.WasmSimulators
	}
	provider, err := wasm.New(ctx, config)
	if options.OnBuild != nil && errors.Is(err, wasm.ErrSimulatorsNotFound) {
		options.OnBuild("building the simulators once, with go build")
		if _, err := wasm.BuildSimulators(ctx, config.CacheDir); err != nil {
			// Cells, and the operator's own simulators, work without them.
			options.OnBuild("going on without the shipped simulators: " + strings.TrimSpace(err.Error()))
			config.ShippedSimulators = false
		}
		provider, err = wasm.New(ctx, config)
	}
	if options.OnFetch == nil || !errors.Is(err, wasm.ErrEngineNotFound) {
		return provider, err
	}
	options.OnFetch("fetching the QuickJS engine once, with npm pack " + engine.Package)
	if _, err := wasm.FetchEngine(ctx, config.CacheDir); err != nil {
		return nil, err
	}
	return wasm.New(ctx, config)
}
