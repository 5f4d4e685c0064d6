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
	// describe returns what the provider offers, and the grants that this process may use.
	describe(ctx context.Context) (sandbox.Description, []sandbox.Grant, error)
	// open makes a session that has no key, so that no other conversation can rejoin it.
	open(ctx context.Context, user string, floor sandbox.Isolation, grants []string) (session, error)
}

// A session is what the tool needs of a sandbox session, whether remote or embedded.
type session interface {
	sandbox.Runner
	ListFiles(ctx context.Context) ([]sandbox.FileInfo, error)
	ReadFile(ctx context.Context, path string) ([]byte, error)
	Close(ctx context.Context) error
}

// Remote runs code on a daemon, through a client, which checks every receipt.
type Remote struct{ Client *client.Client }

func (r Remote) describe(ctx context.Context) (sandbox.Description, []sandbox.Grant, error) {
	desc, err := r.Client.Describe(ctx)
	return desc.Description, desc.Grants, err
}

func (r Remote) open(ctx context.Context, user string, floor sandbox.Isolation, grants []string) (session, error) {
	return r.Client.OpenSession(ctx, client.SessionOptions{User: user, MinimumIsolation: floor, Grants: grants})
}

// Embedded runs code on a provider of this process.
type Embedded struct {
	Provider *sandbox.Provider
	Sessions *sessions.Manager
	Broker   *broker.Broker
	// Owner is this process's name in the grants file. On stdio it also owns the session.
	//
	// Over HTTP each caller owns its own sessions, so that none can use up another's runs or quotas.
	// The grants are still this process's, so set the broker's [broker.Config.Caller] to Owner.
	Owner string
}

func (e Embedded) describe(context.Context) (sandbox.Description, []sandbox.Grant, error) {
	return e.Provider.Describe(), e.Broker.Describe(e.Owner), nil
}

func (e Embedded) open(ctx context.Context, user string, floor sandbox.Isolation, grants []string) (session, error) {
	opened, _, err := e.Sessions.Open(ctx, sessions.Options{
		Owner:            cmp.Or(user, e.Owner),
		User:             user,
		MinimumIsolation: floor,
		Grants:           grants,
	})
	return opened, err
}
