package docker

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker/internal/engine"
	"github.com/plimsoll-sandbox/plimsoll/record"
)

// engineTime is how long the engine has for one job, such as making or removing a container.
const engineTime = 30 * time.Second

// A boxProvider is the pool's [box.Provider]: it makes containers, and finds kept ones.
type boxProvider struct {
	engine *engine.Client
	owner  *owner
	spec   spec
	// specDigest is a digest of all that decides a box's isolation. A kept box is used only if it has the
	// same.
	specDigest string
}

func newBoxProvider(o *owner, imageID string, rt runtime, config *box.Config) *boxProvider {
	spec := newSpec(imageID, rt, config)
	encoded, _ := json.Marshal([]any{spec, rt.program})
	return &boxProvider{engine: o.engine, owner: o, spec: spec, specDigest: record.Hash(encoded)}
}

// Create makes and starts a container. It checks ctx only between steps, because the engine would
// finish an abandoned step anyway, and leave a container that nobody knows of.
func (p *boxProvider) Create(ctx context.Context) (box.Box, error) {
	uncanceled, cancel := context.WithTimeout(context.WithoutCancel(ctx), engineTime)
	defer cancel()
	// We choose the name, so that the container can be removed even if the engine's answer is lost.
	name := "plimsoll-" + strings.ToLower(check.NewID())
	b := &containerBox{engine: p.engine, owner: p.owner, firstName: name, name: name}
	config := p.spec.Config
	config.Labels = p.owner.labels(name)
	config.Labels[labelSpecDigest] = p.specDigest
	// The client rewrites parts of what it is given, and other boxes are being made from the same spec.
	host := p.spec.Host

	steps := []func() error{
		func() error {
			_, err := p.engine.ContainerCreate(uncanceled, &config, &host, nil, nil, name)
			return err
		},
		func() error { return p.readBack(uncanceled, name) },
		func() (err error) {
			b.ReadWriteCloser, err = p.engine.Attach(uncanceled, name, &b.stderr)
			return err
		},
		func() error { return p.engine.ContainerStart(uncanceled, name, container.StartOptions{}) },
	}
	p.owner.adopt(name)
	for _, step := range steps {
		err := ctx.Err()
		if err == nil {
			err = step()
		}
		if err != nil {
			b.Destroy()
			return nil, engine.HideAddress(err)
		}
	}
	return b, nil
}

// readBack checks that the engine's record of a container is what Create would ask for now.
func (p *boxProvider) readBack(ctx context.Context, name string) error {
	made, err := p.engine.ContainerInspect(ctx, name)
	if err != nil {
		return err
	}
	if made.Config == nil || made.Config.Labels[labelSpecDigest] != p.specDigest || !p.spec.keptBy(&made) {
		return errLimitsDropped
	}
	return nil
}
