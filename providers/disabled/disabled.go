// Package disabled is the provider that refuses everything. It is the default, so
// that no code runs until someone has chosen a tier.
package disabled

import (
	"context"

	"github.com/plimsoll-sandbox/plimsoll/internal/run"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// New returns a provider that has no tier and no languages, and so refuses every call.
func New() *sandbox.Provider { return run.NewProvider(backend{}) }

type backend struct{}

func (backend) Describe() sandbox.Description {
	return sandbox.Description{Provider: "disabled", Limits: sandbox.Limits{}.WithDefaults()}
}

func (backend) Start(context.Context, sandbox.StartOptions) (sandbox.Instance, error) {
	return nil, sandbox.Refuse(sandbox.ReasonEnvironment, "the disabled provider makes no sandboxes")
}

func (backend) Discard(context.Context, string) error { return nil }

func (backend) Close() error { return nil }
