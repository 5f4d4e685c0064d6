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
	// open makes the user's session with this key.
	open(ctx context.Context, user, key string, floor sandbox.Isolation, access client.Access) (session, error)
	// list returns the user's sessions, or at least a page of them.
	list(ctx context.Context, user string) ([]sandbox.SessionInfo, error)
	// find returns the user's session with this key. If there is none, the error is [sandbox.ErrSessionNotFound].
	find(ctx context.Context, user, key string) (session, sandbox.SessionInfo, error)
}

// A session is what the tool needs of a sandbox session, whether remote or embedded.
type session interface {
	sandbox.Runner
	ListFiles(ctx context.Context) ([]sandbox.FileInfo, error)
	ReadFile(ctx context.Context, path string) ([]byte, error)
	CallAt(ctx context.Context, sequence uint64) (sandbox.Request, sandbox.Result, error)
	Close(ctx context.Context) error
}

// Remote runs code on a daemon, through a client, which checks every receipt.
type Remote struct{ Client *client.Client }

func (r Remote) describe(ctx context.Context) (sandbox.Description, []sandbox.Grant, error) {
	desc, err := r.Client.Describe(ctx)
	return desc.Description, desc.Grants, err
}

func (r Remote) open(ctx context.Context, user, key string, floor sandbox.Isolation, access client.Access) (session, error) {
	return r.Client.OpenSession(ctx, client.SessionOptions{
		Key:              key,
		User:             user,
		Attributes:       access.Attributes,
		MinimumIsolation: floor,
		Grants:           access.Grants,
	})
}

func (r Remote) list(ctx context.Context, user string) ([]sandbox.SessionInfo, error) {
	return r.Client.Sessions(ctx, client.SessionFilter{User: user})
}

func (r Remote) find(ctx context.Context, user, key string) (session, sandbox.SessionInfo, error) {
	info, err := only(r.Client.Sessions(ctx, client.SessionFilter{Key: key, User: user}))
	if err != nil {
		return nil, info, err
	}
	found, err := r.Client.Session(ctx, info.ID)
	return found, info, err
}

// only returns the session of a list that was filtered by a key.
func only(found []sandbox.SessionInfo, err error) (sandbox.SessionInfo, error) {
	if err != nil || len(found) == 0 {
		return sandbox.SessionInfo{}, cmp.Or(err, sandbox.ErrSessionNotFound)
	}
	return found[0], nil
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

func (e Embedded) open(ctx context.Context, user, key string, floor sandbox.Isolation, access client.Access) (session, error) {
	owner := cmp.Or(user, e.Owner)
	opened, _, err := e.Sessions.Open(ctx, sessions.Options{
		Owner:            owner,
		Key:              key,
		User:             user,
		MinimumIsolation: floor,
		Grants:           access.Grants,
		Attributes:       access.Attributes,
	})
	if err != nil {
		return nil, err
	}
	return e.admitted(owner, opened), nil
}

func (e Embedded) list(ctx context.Context, user string) ([]sandbox.SessionInfo, error) {
	return e.Sessions.List(ctx, cmp.Or(user, e.Owner), sessions.Filter{User: user})
}

func (e Embedded) find(ctx context.Context, user, key string) (session, sandbox.SessionInfo, error) {
	owner := cmp.Or(user, e.Owner)
	info, err := only(e.Sessions.List(ctx, owner, sessions.Filter{Key: key, User: user}))
	if err != nil {
		return nil, info, err
	}
	found, err := e.Sessions.Get(ctx, owner, info.ID)
	if err != nil {
		return nil, info, err
	}
	return e.admitted(owner, found), found.Info(), nil
}

func (e Embedded) admitted(owner string, s *sessions.Session) embeddedSession {
	return embeddedSession{Session: s, memory: e.Memory, share: admit.SessionShare(owner, "", s.ID())}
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
