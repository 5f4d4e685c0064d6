package e2b

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/providers/e2b/internal/service"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// These keys are in the metadata of our sandboxes.
const (
	// markKey is in every one. Its value names the request that made it.
	markKey = "plimsoll"
	// tagKey has the template's tag, if it has one. E2B's own record of a sandbox leaves that out.
	tagKey = "plimsollTag"
)

type maker struct {
	api       *service.Client
	expiry    time.Duration
	diskBytes int64
	// tag chooses a build of the template. It may be empty, or a build's ID.
	tag string
	// The first box sets the rest. It turns the template's name into its ID.
	template            string
	known, wholeMachine bool
}

// reference is the template and its tag, as E2B takes them.
func (m *maker) reference() string {
	if m.tag == "" {
		return m.template
	}
	return m.template + ":" + m.tag
}

func (m *maker) seconds() int { return int(m.expiry.Seconds()) }

func (m *maker) Create(ctx context.Context) (box.Box, error) {
	made, err := m.create(ctx)
	if err != nil {
		return nil, explain(err)
	}
	vm := m.hold(&made)
	if !m.known {
		m.template, m.known = made.TemplateID, true
		m.wholeMachine = vm.pidNamespace(ctx) == firstNamespace
	}
	found, err := m.api.Get(ctx, made.ID)
	return m.open(ctx, vm, &found, err, "enclose", fmt.Sprint(m.diskBytes))
}

// create tries once more if the first answer is lost, or says that the service failed.
func (m *maker) create(ctx context.Context) (made service.Sandbox, err error) {
	// A request is not abandoned when ctx ends, since E2B would finish it unseen.
	steady := context.WithoutCancel(ctx)
	for range 2 {
		mark := check.NewID()
		metadata := map[string]string{markKey: mark}
		if m.tag != "" {
			metadata[tagKey] = m.tag
		}
		made, err = m.api.Create(steady, service.NewSandbox{
			TemplateID: m.reference(), Timeout: m.seconds(), Metadata: metadata,
			AllowInternetAccess: new(false), Network: service.Network{AllowPublicTraffic: new(false)},
		})
		if !errors.Is(explain(err), box.ErrAway) {
			break
		}
		// It may have been made. Whatever this misses expires.
		orphans, _ := m.api.Find(steady, markKey, mark)
		for _, orphan := range orphans {
			if orphan.Metadata[markKey] == mark {
				_ = m.api.Delete(steady, orphan.ID)
			}
		}
		if ctx.Err() != nil {
			break
		}
	}
	return made, err
}

// open reads the walls back and runs plimsoll-guest, or destroys the machine.
func (m *maker) open(ctx context.Context, vm *machine, found *service.Sandbox, err error, args ...string) (box.Box, error) {
	switch public := found.Network.AllowPublicTraffic; {
	case err != nil:
	case found.TemplateID != m.template, found.Metadata[tagKey] != m.tag:
		err = errors.New("the sandbox has another template")
	case !vm.secure, found.AllowInternetAccess == nil || *found.AllowInternetAccess, public != nil && *public:
		err = errors.New("E2B did not turn the sandbox's traffic off, or gave it no access token")
	default:
		err = vm.start(ctx, args)
	}
	if err != nil {
		vm.Destroy() // A kept one is left alone, since no process of ours is in it.
		return nil, explain(err)
	}
	return vm, nil
}

// explain marks the errors that may pass.
func explain(err error) error {
	switch status := service.Status(err); {
	case status == http.StatusTooManyRequests:
		return fmt.Errorf("%w: %w", box.ErrBusy, err)
	case status >= http.StatusInternalServerError, errors.Is(err, service.ErrUnreachable):
		return fmt.Errorf("%w: %w", box.ErrAway, err)
	}
	return err
}

// find returns ErrSandboxGone for a sandbox that is not one of ours.
func (m *maker) find(ctx context.Context, id string) (service.Sandbox, error) {
	found, err := m.api.Get(ctx, id)
	if service.Status(err) == http.StatusNotFound || err == nil && found.Metadata[markKey] == "" {
		err = sandbox.ErrSandboxGone
	}
	return found, explain(err)
}

func (m *maker) Attach(ctx context.Context, id string) (box.Box, error) {
	found, err := m.find(ctx, id)
	if err != nil {
		return nil, err
	}
	vm := m.hold(&found)
	vm.kept = true
	b, err := m.open(ctx, vm, &found, nil, "attach")
	if err == nil { // Only now, so that one which does not answer is left to expire.
		_ = m.api.Extend(ctx, id, m.seconds()) // The renewals try again.
	}
	return b, err
}

func (m *maker) Discard(ctx context.Context, id string) error {
	_, err := m.find(ctx, id)
	if err == nil {
		return m.api.Delete(ctx, id)
	} else if errors.Is(err, sandbox.ErrSandboxGone) {
		return nil
	}
	return err
}

// pidNamespace is that of what envd runs, or empty if it cannot be told.
func (vm *machine) pidNamespace(ctx context.Context) string {
	var out box.LastWords
	command := service.Command{Cmd: "/bin/sh", Args: []string{"-c", "readlink /proc/self/ns/pid"}}
	_ = vm.agent.Start(ctx, command, vm.keepAlive(), func(e *service.Event) {
		if e.Data != nil {
			_, _ = out.Write(e.Data.Stdout)
		}
	})
	return strings.TrimSpace(out.String())
}
