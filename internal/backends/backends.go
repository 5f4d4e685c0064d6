// Package backends starts the provider that the settings name. It is the only place
// that knows them all.
package backends

import (
	"context"
	"errors"

	"github.com/plimsoll-sandbox/plimsoll/internal/quickjs/engine"
	"github.com/plimsoll-sandbox/plimsoll/internal/settings"
	"github.com/plimsoll-sandbox/plimsoll/providers/disabled"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Open starts the provider. If onFetch is set and the engine is missing, it is called
// with a notice for the user, and the engine is fetched.
func Open(ctx context.Context, s *settings.Settings, onFetch func(notice string)) (*sandbox.Provider, error) {
	switch s.Provider {
	case "wasm":
		return openWasm(ctx, s, onFetch)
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

func openWasm(ctx context.Context, s *settings.Settings, onFetch func(notice string)) (*sandbox.Provider, error) {
	config := wasm.Config{Limits: s.Limits, EnginePath: s.WasmEngine, CacheDir: s.CacheDir, KeptBytes: s.WasmKeptBytes}
	provider, err := wasm.New(ctx, config)
	if onFetch == nil || !errors.Is(err, wasm.ErrEngineNotFound) {
		return provider, err
	}
	onFetch("fetching the QuickJS engine once, with npm pack " + engine.Package)
	if _, err := wasm.FetchEngine(ctx, config.CacheDir); err != nil {
		return nil, err
	}
	return wasm.New(ctx, config)
}
