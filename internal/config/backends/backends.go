// Package backends starts the provider that the settings name. It links every provider but Kubernetes, whose
// client library would slow the start of every `plimsoll run`. A program that wants that one passes in the
// Open of package cluster.
package backends

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/privatefs"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/npm"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs/engine"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/providers/disabled"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker"
	"github.com/plimsoll-sandbox/plimsoll/providers/e2b"
	"github.com/plimsoll-sandbox/plimsoll/providers/gvisor"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Options are what the program decides, as opposed to the operator's settings.
type Options struct {
	// Trials makes the wasm provider load its simulators.
	Trials bool
	// OnFetch, if set, lets the wasm provider fetch a missing engine, and its npm packages. It first gets a notice for the user.
	OnFetch func(notice string)
	// OnBuild, if set, lets the wasm provider build missing simulators. It first gets a notice too.
	OnBuild func(notice string)
	// Kubernetes starts that provider, in a program that links it.
	Kubernetes func(context.Context, *settings.Settings) (*sandbox.Provider, error)
}

// Open starts the provider. It does not check the operator's floor: the daemon's server does that for each
// call.
func Open(ctx context.Context, s *settings.Settings, options Options) (*sandbox.Provider, error) {
	switch s.Provider {
	case "wasm":
		return openWasm(ctx, s, options)
	case "gvisor":
		stateDir, _ := s.StateFolder() // Without one there is no backup either.
		return gvisor.New(ctx, gvisor.Config{
			BackupDir: stateDir,
			Runsc:     s.GVisor.Runsc,
			Image:     s.GVisor.Image,
			Rootless:  s.GVisor.Rootless,
			CacheDir:  s.CacheDir,
			Boxes:     s.Boxes(),
		})
	case "docker":
		return docker.New(ctx, docker.Config{
			Runtime:  s.DockerRuntime,
			Image:    s.DockerImage,
			CacheDir: s.CacheDir,
			Boxes:    s.Boxes(),
		})
	case "e2b":
		return e2b.New(ctx, e2b.Config{
			APIKey:     s.E2B.APIKey,
			Template:   s.E2B.Template,
			Expiry:     s.E2B.Expiry,
			Domain:     s.E2B.Domain,
			APIURL:     s.E2B.APIURL,
			SandboxURL: s.E2B.SandboxURL,
			Boxes:      s.Boxes(),
		})
	case "kubernetes":
		if options.Kubernetes == nil {
			return nil, errors.New("only plimsolld runs the kubernetes provider: start one, and give its address with --url")
		}
		return options.Kubernetes(ctx, s)
	default:
		return disabled.New(), nil
	}
}

// OpenAboveFloor is [Open] for a program with no server to enforce PLIMSOLL_MIN_ISOLATION. It fails if the
// provider is below that floor. The disabled provider is let through, since it runs nothing.
func OpenAboveFloor(ctx context.Context, s *settings.Settings, options Options) (*sandbox.Provider, error) {
	provider, err := Open(ctx, s, options)
	if err != nil {
		return nil, err
	}
	if desc := provider.Describe(); desc.Isolation != sandbox.IsolationNone {
		if err := check.Floor(&desc, s.MinimumIsolation); err != nil {
			return nil, errors.Join(fmt.Errorf("PLIMSOLL_MIN_ISOLATION: %w", err), provider.Close())
		}
	}
	return provider, nil
}

// openWasm starts the wasm provider, and tries again after it has built or fetched what was missing.
func openWasm(ctx context.Context, s *settings.Settings, options Options) (*sandbox.Provider, error) {
	config := wasm.Config{
		Limits:     s.Limits,
		EnginePath: s.WasmEngine,
		CacheDir:   s.CacheDir,
		KeptBytes:  s.WasmKeptBytes,
	}
	// A folder that the operator named must have packages. The default one need not.
	if dir, err := PackageDir(s); err == nil && (s.WasmPackages != "" || npm.HasAdded(dir)) {
		config.PackageDir = dir
	}
	// An operator who brings the engine may have no network.
	if options.OnFetch != nil && s.WasmEngine == "" {
		fetchPackages(ctx, config.CacheDir, options.OnFetch)
	}
	if options.Trials {
		config.ShippedSimulators = true
		config.SimulatorDir = s.WasmSimulators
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

// PackageDir returns the folder for the npm packages that an operator adds to the wasm provider.
func PackageDir(s *settings.Settings) (string, error) {
	if s.WasmPackages != "" {
		return s.WasmPackages, nil
	}
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("set PLIMSOLL_WASM_PACKAGES to a folder: %w", err)
	}
	return filepath.Join(dir, "plimsoll", "packages"), nil
}

// fetchPackages gets the shipped npm packages if they are missing. Cells work without them, so a failure is only a notice.
func fetchPackages(ctx context.Context, cacheDir string, notify func(notice string)) {
	cacheDir, err := privatefs.CacheDir(cacheDir)
	if err != nil || npm.HasShipped(cacheDir) {
		return
	}
	notify("fetching the npm packages for cells once, with npm ci")
	if _, err := wasm.FetchPackages(ctx, cacheDir); err != nil {
		notify("going on without the npm packages: " + strings.TrimSpace(err.Error()))
	}
}
