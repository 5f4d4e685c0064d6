// Package cluster starts the Kubernetes provider from the settings.
package cluster

import (
	"context"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
	"github.com/plimsoll-sandbox/plimsoll/providers/kubernetes"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Open is for the field Kubernetes of the backends' options.
func Open(ctx context.Context, s *settings.Settings) (*sandbox.Provider, error) {
	k := s.Kubernetes
	return kubernetes.New(ctx, kubernetes.Config{Namespace: k.Namespace, RuntimeClass: k.RuntimeClass, Image: k.Image, PullSecret: k.PullSecret, Boxes: s.Boxes()})
}
