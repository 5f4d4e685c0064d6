package conformance

import (
	"context"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

// A session is a manager's or a daemon's.
type session interface {
	sandbox.Runner
	ID() string
	Close(ctx context.Context) error
	WriteFiles(ctx context.Context, files ...sandbox.File) (sandbox.Result, error)
	ListFiles(ctx context.Context) ([]sandbox.FileInfo, error)
	ReadFile(ctx context.Context, path string) ([]byte, error)
}

// A keeper is where the sessions are.
type keeper interface {
	open(ctx context.Context) (session, error)
	// find gives another handle, which outlasts a restart. It fails for a session that was closed.
	find(ctx context.Context, s session) (session, error)
	fork(ctx context.Context, s session) (session, sandbox.Origin, error)
}

type managerKeeper struct{ *sessions.Manager }

func (m managerKeeper) open(ctx context.Context) (session, error) {
	s, _, err := m.Open(ctx, sessions.Options{})
	return s, err
}

func (m managerKeeper) find(ctx context.Context, s session) (session, error) {
	return m.Get(ctx, "", s.ID())
}

func (managerKeeper) fork(ctx context.Context, s session) (session, sandbox.Origin, error) {
	forked, err := s.(*sessions.Session).Fork(ctx, "")
	if err != nil {
		return nil, sandbox.Origin{}, err
	}
	return forked, forked.Info().Origin, nil
}

type daemonKeeper struct{ *client.Client }

func (d daemonKeeper) open(ctx context.Context) (session, error) {
	return d.OpenSession(ctx, client.SessionOptions{})
}

func (d daemonKeeper) find(ctx context.Context, s session) (session, error) {
	return d.Session(ctx, s.ID())
}

func (daemonKeeper) fork(ctx context.Context, s session) (session, sandbox.Origin, error) {
	forked, err := s.(*client.Session).Fork(ctx, "")
	if err != nil {
		return nil, sandbox.Origin{}, err
	}
	info, err := forked.Info(ctx)
	return forked, info.Origin, err
}
