package mcptool

import (
	"cmp"
	"context"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

// A Backend is where code runs: [Remote] or [Embedded].
type Backend interface {
	describe(ctx context.Context) (sandbox.Description, []sandbox.Grant, error)
	// open makes a session without a key, which nothing else can rejoin.
	open(ctx context.Context, user string, floor sandbox.Isolation, grants []string) (session, error)
}

type session interface {
	sandbox.Runner
	ListFiles(ctx context.Context) ([]sandbox.FileInfo, error)
	ReadFile(ctx context.Context, path string) ([]byte, error)
	Close(ctx context.Context) error
}

// Remote runs code on a daemon, through a client, which checks every receipt.
type Remote struct{ Client *client.Client }

func (d Remote) describe(ctx context.Context) (sandbox.Description, []sandbox.Grant, error) {
	desc, err := d.Client.Describe(ctx)
	return desc.Description, desc.Grants, err
}

func (d Remote) open(ctx context.Context, user string, floor sandbox.Isolation, grants []string) (session, error) {
	return d.Client.OpenSession(ctx, client.SessionOptions{User: user, MinimumIsolation: floor, Grants: grants})
}

// Embedded runs code on a provider of this process.
type Embedded struct {
	Provider *sandbox.Provider
	Sessions *sessions.Manager
	Broker   *broker.Broker
	// Owner is the caller that the grants file knows this process as. It owns the session on stdio.
	// Over HTTP each caller owns its own, so that none can use up another's runs or quotas, and
	// so the broker needs this as its [broker.Config.Caller].
	Owner string
}

func (e Embedded) describe(context.Context) (sandbox.Description, []sandbox.Grant, error) {
	return e.Provider.Describe(), e.Broker.Describe(e.Owner), nil
}

func (e Embedded) open(ctx context.Context, user string, floor sandbox.Isolation, grants []string) (session, error) {
	opened, _, err := e.Sessions.Open(ctx, sessions.Options{Owner: cmp.Or(user, e.Owner), User: user, MinimumIsolation: floor, Grants: grants})
	return opened, err
}
