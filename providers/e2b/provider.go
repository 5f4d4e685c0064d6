package e2b

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/providers/e2b/internal/service"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// These keys are in the metadata of our sandboxes.
const (
	// markKey is in every one. Its value is unique to the request that made the sandbox.
	markKey = "plimsoll"
	// tagKey has the template's tag, if it has one. E2B's own record of a sandbox leaves that out.
	tagKey = "plimsollTag"
)

// A boxProvider is the pool's [box.Provider]: it makes sandboxes, and finds kept ones.
type boxProvider struct {
	api       *service.Client
	expiry    time.Duration
	diskBytes int64
	// tag chooses a build of the template. It may be empty, or a build's ID.
	tag string
	// template starts as the configured name. The first box replaces it with the ID, which cannot come to
	// mean another template.
	template string
	// known is set once the first box has been made. That happens before the provider is shared, so it needs no lock.
	known bool
	// wholeMachine means that the first box was in its kernel's first PID namespace, and so not in a container.
	wholeMachine bool
}

// reference is the template and its tag, as E2B takes them.
func (p *boxProvider) reference() string {
	if p.tag == "" {
		return p.template
	}
	return p.template + ":" + p.tag
}

// expirySeconds is the expiry as E2B takes it.
func (p *boxProvider) expirySeconds() int { return int(p.expiry.Seconds()) }

func (p *boxProvider) Create(ctx context.Context) (box.Box, error) {
	made, err := p.create(ctx)
	if err != nil {
		return nil, markTemporary(err)
	}
	vm := p.newMachine(&made)
	if !p.known {
		p.template = made.TemplateID
		p.known = true
		p.wholeMachine = vm.pidNamespace(ctx) == firstNamespace
	}
	found, err := p.api.Get(ctx, made.ID)
	return p.open(ctx, vm, &found, err, "enclose", fmt.Sprint(p.diskBytes))
}

// create asks E2B for a sandbox. It tries once more if the first answer is lost, or says that the
// service failed.
func (p *boxProvider) create(ctx context.Context) (made service.Sandbox, err error) {
	// A request is not abandoned when ctx ends, because E2B would finish it anyway, and bill for a sandbox
	// that nobody knows of.
	uncanceled := context.WithoutCancel(ctx)
	for range 2 {
		mark := check.NewID()
		metadata := map[string]string{markKey: mark}
		if p.tag != "" {
			metadata[tagKey] = p.tag
		}
		made, err = p.api.Create(uncanceled, service.NewSandbox{
			TemplateID:          p.reference(),
			Timeout:             p.expirySeconds(),
			Metadata:            metadata,
			AllowInternetAccess: new(false),
			Network:             service.Network{AllowPublicTraffic: new(false)},
		})
		if !errors.Is(markTemporary(err), box.ErrUnavailable) {
			break
		}
		// The sandbox may have been made all the same. Any that this search misses will expire.
		orphans, _ := p.api.Find(uncanceled, markKey, mark)
		for _, orphan := range orphans {
			if orphan.Metadata[markKey] == mark {
				_ = p.api.Delete(uncanceled, orphan.ID)
			}
		}
		if ctx.Err() != nil {
			break
		}
	}
	return made, err
}

// open checks E2B's record of a sandbox and runs plimsoll-guest in it. If that fails, or err is already
// set, it destroys the machine.
func (p *boxProvider) open(ctx context.Context, vm *machine, found *service.Sandbox, err error, args ...string) (box.Box, error) {
	public := found.Network.AllowPublicTraffic
	allowsInbound := public != nil && *public
	allowsOutbound := found.AllowInternetAccess == nil || *found.AllowInternetAccess
	switch {
	case err != nil:
	case found.TemplateID != p.template, found.Metadata[tagKey] != p.tag:
		err = errors.New("the sandbox has another template")
	case !vm.secure, allowsOutbound, allowsInbound:
		err = errors.New("E2B did not turn the sandbox's traffic off, or gave it no access token")
	default:
		err = vm.start(ctx, args)
	}
	if err != nil {
		vm.Destroy() // A kept one is left alone, since no process of ours is in it.
		return nil, markTemporary(err)
	}
	return vm, nil
}

// markTemporary wraps the errors that may go away in [box.ErrBusy] or [box.ErrUnavailable].
func markTemporary(err error) error {
	status := service.Status(err)
	switch {
	case status == http.StatusTooManyRequests:
		return fmt.Errorf("%w: %w", box.ErrBusy, err)
	case status >= http.StatusInternalServerError, errors.Is(err, service.ErrUnreachable):
		return fmt.Errorf("%w: %w", box.ErrUnavailable, err)
	}
	return err
}

// find reads a sandbox's record. It returns [sandbox.ErrSandboxGone] if there is none, or if plimsoll
// did not make it.
func (p *boxProvider) find(ctx context.Context, id string) (service.Sandbox, error) {
	found, err := p.api.Get(ctx, id)
	if service.Status(err) == http.StatusNotFound || err == nil && found.Metadata[markKey] == "" {
		err = sandbox.ErrSandboxGone
	}
	return found, markTemporary(err)
}

func (p *boxProvider) Attach(ctx context.Context, id string) (box.Box, error) {
	found, err := p.find(ctx, id)
	if err != nil {
		return nil, err
	}
	vm := p.newMachine(&found)
	vm.kept = true
	b, err := p.open(ctx, vm, &found, nil, "attach")
	// The expiry is extended only now, so that a sandbox which does not answer is left to expire.
	if err == nil {
		_ = p.api.Extend(ctx, id, p.expirySeconds()) // The renewals try again.
	}
	return b, err
}

func (p *boxProvider) Discard(ctx context.Context, id string) error {
	_, err := p.find(ctx, id)
	if err == nil {
		return p.api.Delete(ctx, id)
	}
	if errors.Is(err, sandbox.ErrSandboxGone) {
		return nil
	}
	return err
}
