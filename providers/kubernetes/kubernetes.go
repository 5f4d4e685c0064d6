// Package kubernetes is the provider that runs each sandbox in a pod of its own. Its tier is what
// the RuntimeClass and a start-up run show together: [sandbox.IsolationKernel] for gVisor,
// [sandbox.IsolationVM] for Kata, and otherwise [sandbox.IsolationContainer].
package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/internal/run"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Config holds the provider's settings. Only Image is required.
type Config struct {
	// Kubeconfig is the path of the file that names the cluster. The default is as for kubectl,
	// or in a pod, that pod's own service account.
	Kubeconfig string
	// Namespace is where the boxes go. The default is the kubeconfig's, or the pod's.
	Namespace string
	// RuntimeClass names the pods' RuntimeClass, which decides the tier. The default is the nodes' own
	// runtime.
	RuntimeClass string
	// Image is an image built from docker/Dockerfile. Name it by its digest: if its tag moves, new boxes
	// are refused.
	Image string
	// PullSecret, if set, names a secret in Namespace for pulling it.
	PullSecret string

	// MaxBoxes is 100 by default.
	sandbox.Boxes
}

// New starts the provider and proves its tier with real runs. It fails if it cannot enforce a
// limit, or if the RuntimeClass is named like gVisor or Kata and is not.
func New(ctx context.Context, config Config) (*sandbox.Provider, error) {
	b := &backend{}
	if err := b.start(ctx, config); err != nil {
		return nil, errors.Join(fmt.Errorf("kubernetes: %w", err), b.Close())
	}
	return run.NewProvider(b), nil
}

type backend struct {
	*box.Pool
	stopSweeping func()
}

func (b *backend) start(ctx context.Context, config Config) error {
	boxes, err := box.Configure(config.Boxes)
	if err != nil {
		return err
	}
	if config.Image == "" {
		return errors.New("no image is set: SANDBOX_KUBERNETES_IMAGE has no default")
	}
	cluster, err := connect(ctx, config.Kubeconfig, config.Namespace)
	if err != nil {
		return err
	}
	class := runtimeClass{name: config.RuntimeClass}
	if class.name != "" {
		class.handler, err = cluster.handler(ctx, class.name)
		if err != nil {
			return fmt.Errorf("reading the RuntimeClass %q: %w", class.name, err)
		}
	}
	boxes.OwnKernel = box.NamedLikeGVisor(class.handler)
	boxes.OwnUsers = true
	boxes.HasDevice = true
	boxes.MaxBoxes = cmp.Or(config.MaxBoxes, 100)
	provider := newBoxProvider(cluster, newSpec(&config, &boxes), class.handler)
	b.Pool = box.NewPool(provider, boxes)
	b.stopSweeping = cluster.keepSweeping()

	proof, err := b.Prove(ctx)
	var tier sandbox.Isolation
	if err == nil {
		tier, err = class.tier(proof, &boxes, func() (string, error) { return b.SharedKernel(ctx, proof) })
	}
	if err != nil {
		return fmt.Errorf("the start-up run failed: %w", err)
	}
	// The proof needed its boxes on one node. From now on the scheduler chooses.
	provider.node = ""
	digest := provider.imageID[strings.LastIndex(provider.imageID, "@")+1:]
	b.Offer("kubernetes", tier, digest, proof)
	return nil
}

func (b *backend) Close() error {
	if b.Pool != nil {
		b.Pool.Close()
		b.stopSweeping()
	}
	return nil
}
