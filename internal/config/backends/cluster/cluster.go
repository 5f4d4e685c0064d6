// Package cluster starts the Kubernetes provider from the settings. It stands apart from package backends so
// that only the programs that need the Kubernetes client link it.
package cluster

import (
	"context"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
	"github.com/plimsoll-sandbox/plimsoll/providers/kubernetes"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Open starts the provider. It is the value for the Kubernetes field of backends.Options.
func Open(ctx context.Context, s *settings.Settings) (*sandbox.Provider, error) {
	k := s.Kubernetes
	return kubernetes.New(ctx, kubernetes.Config{
		Namespace:    k.Namespace,
		RuntimeClass: k.RuntimeClass,
		Image:        k.Image,
		PullSecret:   k.PullSecret,
		Boxes:        s.Boxes(),
	})
}
