// Package providers starts the provider that the environment names. It links every
// backend: a program that needs only one can import that one's package instead.
package providers

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/backends"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/backends/cluster"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
	"github.com/plimsoll-sandbox/plimsoll/internal/run"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// An Option changes what [FromEnv] does.
type Option func(*options)

type options struct {
	// fallback is the provider to use when SANDBOX_PROVIDER is not set.
	fallback string
	backends.Options
}

// WithDefault names the provider to use when SANDBOX_PROVIDER is not set. Without this option it is
// "disabled". Note that "wasm" gives only process isolation.
func WithDefault(provider string) Option {
	return func(o *options) { o.fallback = provider }
}

// WithEngineFetch lets the wasm provider fetch its engine and its packages with npm if they are missing, which needs the network.
// Before it does, it calls notify with a line for the user. If notify is nil, nothing is fetched.
func WithEngineFetch(notify func(notice string)) Option {
	return func(o *options) { o.OnFetch = notify }
}

// WithSimulators makes the wasm provider load its simulators, without which it runs no trials. If
// the shipped ones are missing and notify is not nil, it calls notify with a line for the user,
// and builds them with the `go` command. If that fails, it says so and goes on without them.
func WithSimulators(notify func(notice string)) Option {
	return func(o *options) {
		o.Trials = true
		o.OnBuild = notify
	}
}

// FromEnv starts the provider named by SANDBOX_PROVIDER, with the settings of docs/settings.md. Unset means
// "disabled", which refuses everything. FromEnv fails if any other provider cannot prove the tier that
// PLIMSOLL_MIN_ISOLATION asks for. Close the provider when you are done with it.
func FromEnv(ctx context.Context, opts ...Option) (*sandbox.Provider, error) {
	var o options
	for _, option := range opts {
		option(&o)
	}
	s, err := settings.Load(func(name string) string {
		if name == "SANDBOX_PROVIDER" {
			return cmp.Or(os.Getenv(name), o.fallback)
		}
		return os.Getenv(name)
	})
	if err := errors.Join(settings.NearMisses(os.Environ()), err); err != nil {
		return nil, err
	}
	o.Kubernetes = cluster.Open
	return backends.OpenAboveFloor(ctx, s, o.Options)
}

// New turns a backend of your own into a provider, with the same checks, limits and records as the built-in
// ones. The tier that the backend describes is taken on trust.
func New(backend sandbox.Backend) *sandbox.Provider { return run.NewProvider(backend) }
