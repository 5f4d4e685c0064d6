package docker

import (
	"context"
	"net/http"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/internal/dispatch"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker/internal/engineapi"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Labels cannot change, so a kept box says who holds it in its name: its first name, this
// mark, the owner's ID, a dot and a nonce. Each holder renames it and acts only on its own
// name for it, so one that has been replaced can neither pause nor remove it.
const keptMark = ".kept."

// holder returns the ID of the owner that last had the container.
func holder(c *engineapi.Summary) (id string, kept bool) {
	rest, kept := strings.CutPrefix(c.Name(), c.Labels[labelName]+keptMark)
	if !kept {
		return c.Labels[labelOwner], false
	}
	id, _, _ = strings.Cut(rest, ".")
	return id, true
}

func (c *container) Keep(ctx context.Context) (string, error) {
	name := c.firstName + keptMark + c.owner.id + "." + dispatch.NewID()[:8]
	c.owner.adopt(name)
	if err := c.engine.Rename(ctx, c.name, name); err != nil {
		c.owner.disown(name)
		return "", err
	}
	c.owner.disown(c.name)
	c.name = name
	return c.firstName, nil
}

func (c *container) Detach() {
	_ = c.stream.Close()
	c.owner.disown(c.name)
}

// find returns nil if no kept box had that first name.
func (m *maker) find(ctx context.Context, firstName string) (*engineapi.Summary, error) {
	found, err := m.engine.List(ctx, labelName+"="+firstName)
	for _, c := range found {
		if _, kept := holder(&c); kept && c.Labels[labelOwner] != "" {
			return &c, nil
		}
	}
	return nil, err
}

func (m *maker) Attach(ctx context.Context, firstName string) (box.Box, error) {
	found, err := m.find(ctx, firstName)
	if err != nil {
		return nil, err
	}
	if found == nil {
		return nil, sandbox.ErrSandboxGone
	}
	c := &container{engine: m.engine, owner: m.owner, firstName: firstName, name: found.Name(), paused: found.Paused()}
	if _, err := c.Keep(ctx); err != nil {
		return nil, err
	}
	if err = m.readBack(ctx, c.name); err == nil {
		err = c.Resume(ctx)
	}
	if err == nil {
		c.stream, err = m.engine.Exec(ctx, c.name, box.Supervisor, "attach")
	}
	if err != nil {
		c.Destroy()
		return nil, err
	}
	c.Demux = engineapi.NewDemux(c.stream, &c.stderr)
	return c, nil
}

func (m *maker) Discard(ctx context.Context, firstName string) error {
	found, err := m.find(ctx, firstName)
	if found == nil {
		return err
	}
	if err = remove(ctx, m.engine, found.ID, found.Paused()); engineapi.IsStatus(err, http.StatusConflict) {
		return nil // It is being removed already.
	}
	return err
}
