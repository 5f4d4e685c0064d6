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

// A maker is the pool's [box.Provider].
type maker struct {
	engine *engine.Client
	owner  *owner
	spec   spec
	// recipe is a digest of all that decides a box's walls.
	recipe string
}

func newMaker(o *owner, imageID string, rt runtime, config *box.Config) *maker {
	spec := newSpec(imageID, rt, config)
	recipe, _ := json.Marshal([]any{spec, rt.program})
	return &maker{engine: o.engine, owner: o, spec: spec, recipe: record.Hash(recipe)}
}

// Create does not abandon a step when ctx ends, since the engine would finish it unseen.
func (m *maker) Create(ctx context.Context) (box.Box, error) {
	steady, cancel := context.WithTimeout(context.WithoutCancel(ctx), engineTime)
	defer cancel()
	// We choose the name, so that the container can be removed even if the engine's answer is lost.
	name := "plimsoll-" + strings.ToLower(check.NewID())
	b := &containerBox{engine: m.engine, owner: m.owner, firstName: name, name: name}
	config := m.spec.Config
	config.Labels = m.owner.labels(name)
	config.Labels[labelRecipe] = m.recipe
	// The client rewrites parts of what it is given, and other boxes are being made from the same spec.
	host := m.spec.Host

	steps := []func() error{
		func() error {
			_, err := m.engine.ContainerCreate(steady, &config, &host, nil, nil, name)
			return err
		},
		func() error { return m.readBack(steady, name) },
		func() (err error) {
			b.ReadWriteCloser, err = m.engine.Attach(steady, name, &b.stderr)
			return err
		},
		func() error { return m.engine.ContainerStart(steady, name, container.StartOptions{}) },
	}
	m.owner.adopt(name)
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

// readBack checks that a container is what this maker would have made.
func (m *maker) readBack(ctx context.Context, name string) error {
	made, err := m.engine.ContainerInspect(ctx, name)
	if err != nil {
		return err
	}
	if made.Config == nil || made.Config.Labels[labelRecipe] != m.recipe || !m.spec.keptBy(&made) {
		return errLimitsDropped
	}
	return nil
}
