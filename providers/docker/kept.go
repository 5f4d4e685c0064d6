package docker

import (
	"context"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker/internal/engine"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file lets a session's container outlive the daemon that made it, and lets another daemon take it
// over.

// keptMark is in the name of every kept container.
//
// Labels cannot change, so the name says which owner holds the box: it is the first name, this mark,
// the owner's ID, a dot and a nonce. Each new holder renames the container, and each acts only on the
// name that it gave. So a holder that has been replaced can neither pause nor remove the box.
const keptMark = ".kept."

// nameOf returns a container's own name. The engine lists it with a slash, among the names of its links.
func nameOf(c *container.Summary) string {
	for _, listed := range c.Names {
		name := strings.TrimPrefix(listed, "/")
		if !strings.Contains(name, "/") {
			return name
		}
	}
	return c.ID
}

// holder returns the ID of the owner that last had the container.
func holder(c *container.Summary) (id string, kept bool) {
	suffix, kept := strings.CutPrefix(nameOf(c), c.Labels[labelName]+keptMark)
	if !kept {
		return c.Labels[labelOwner], false
	}
	id, _, _ = strings.Cut(suffix, ".")
	return id, true
}

// Keep renames the container as this owner's. Both names count as in use during the renaming, so that a
// sweep cannot remove it.
func (b *containerBox) Keep(ctx context.Context) (string, error) {
	name := b.firstName + keptMark + b.owner.id + "." + check.NewID()[:8]
	b.owner.adopt(name)
	if err := b.engine.ContainerRename(ctx, b.name, name); err != nil {
		b.owner.disown(name)
		return "", engine.HideAddress(err)
	}
	b.owner.disown(b.name)
	b.name = name
	return b.firstName, nil
}

func (b *containerBox) Detach() {
	_ = b.Close()
	b.owner.disown(b.name)
}

// find returns the kept container that was made with that name, or nil if there is none.
func (p *boxProvider) find(ctx context.Context, firstName string) (*container.Summary, error) {
	found, err := p.engine.List(ctx, labelName+"="+firstName)
	for _, c := range found {
		if _, kept := holder(&c); kept && c.Labels[labelOwner] != "" {
			return &c, nil
		}
	}
	return nil, engine.HideAddress(err)
}

// Attach renames the container before anything else, so that its last holder can no longer act on it.
func (p *boxProvider) Attach(ctx context.Context, firstName string) (box.Box, error) {
	found, err := p.find(ctx, firstName)
	if err != nil {
		return nil, err
	}
	if found == nil {
		return nil, sandbox.ErrSandboxGone
	}
	b := &containerBox{
		engine:    p.engine,
		owner:     p.owner,
		firstName: firstName,
		name:      nameOf(found),
		paused:    found.State == container.StatePaused,
	}
	if _, err := b.Keep(ctx); err != nil {
		return nil, err
	}
	err = p.readBack(ctx, b.name)
	if err == nil {
		err = b.Resume(ctx)
	}
	if err == nil {
		b.ReadWriteCloser, err = p.engine.Exec(ctx, b.name, &b.stderr, box.Supervisor, "attach")
	}
	if err != nil {
		b.Destroy()
		return nil, engine.HideAddress(err)
	}
	return b, nil
}

func (p *boxProvider) Discard(ctx context.Context, firstName string) error {
	found, err := p.find(ctx, firstName)
	if found == nil {
		return err
	}
	err = remove(ctx, p.engine, found.ID, found.State == container.StatePaused)
	if errdefs.IsConflict(err) {
		return nil // It is being removed already.
	}
	return engine.HideAddress(err)
}
