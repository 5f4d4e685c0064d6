package mcptool

import (
	"cmp"
	"context"
	"errors"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/wait"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

// A Backend is where code runs: [Remote] or [Embedded].
type Backend interface {
	// describe returns what the provider offers, and the grants that this process may use.
	describe(ctx context.Context) (sandbox.Description, []sandbox.Grant, error)
	// open makes a session that has no key, so that no other conversation can rejoin it.
	open(ctx context.Context, user string, floor sandbox.Isolation, access client.Access) (session, error)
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

func (r Remote) open(ctx context.Context, user string, floor sandbox.Isolation, access client.Access) (session, error) {
	return r.Client.OpenSession(ctx, client.SessionOptions{
		User:             user,
		Attributes:       access.Attributes,
		MinimumIsolation: floor,
		Grants:           access.Grants,
	})
}

// Embedded runs code on a provider of this process.
type Embedded struct {
	Provider *sandbox.Provider
	Sessions *sessions.Manager
	Broker   *broker.Broker
	// Memory gives each call its ticket.
	Memory *admit.Memory
	// Owner is this process's name in the grants file. On stdio it also owns the session.
	//
	// Over HTTP each caller owns its own sessions, so that none can use up another's runs or quotas.
	// The grants are still this process's, so set the broker's [broker.Config.Caller] to Owner.
	Owner string
}

func (e Embedded) describe(context.Context) (sandbox.Description, []sandbox.Grant, error) {
	return e.Provider.Describe(), e.Broker.Describe(e.Owner), nil
}

func (e Embedded) open(ctx context.Context, user string, floor sandbox.Isolation, access client.Access) (session, error) {
	owner := cmp.Or(user, e.Owner)
	opened, _, err := e.Sessions.Open(ctx, sessions.Options{
		Owner:            owner,
		User:             user,
		MinimumIsolation: floor,
		Grants:           access.Grants,
		Attributes:       access.Attributes,
	})
	if err != nil {
		return nil, err
	}
	return embeddedSession{Session: opened, memory: e.Memory, share: admit.SessionShare(owner, "", opened.ID())}, nil
}

// An embeddedSession does for a session of this process what the daemon and its client do for a remote one.
type embeddedSession struct {
	*sessions.Session
	memory *admit.Memory
	share  admit.Share
}

func (s embeddedSession) Run(ctx context.Context, req sandbox.Request) (sandbox.Result, error) {
	return whileBusy(ctx, s, func(ctx context.Context) (sandbox.Result, error) { return s.Session.Run(ctx, req) })
}

func (s embeddedSession) ListFiles(ctx context.Context) ([]sandbox.FileInfo, error) {
	return whileBusy(ctx, s, s.Session.ListFiles)
}

func (s embeddedSession) ReadFile(ctx context.Context, path string) ([]byte, error) {
	return whileBusy(ctx, s, func(ctx context.Context) ([]byte, error) { return s.Session.ReadFile(ctx, path) })
}

// whileBusy makes a call with a ticket, and makes it again for as long as its refusals advise that.
func whileBusy[T any](ctx context.Context, s embeddedSession, call func(context.Context) (T, error)) (T, error) {
	busy := wait.Patience{Total: wait.DefaultPatience}
	for {
		admitted, ticket := s.memory.NewTicket(ctx, s.share)
		answer, err := call(admitted)
		ticket.End()
		refusal, refused := errors.AsType[*sandbox.Refusal](err)
		if !refused || !busy.Pause(ctx, refusal.RetryAfter) {
			return answer, err
		}
	}
}
