package conformance

import (
	"context"
	"io"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

// A session is what [sessions.Session] and [client.Session] have in common.
type session interface {
	sandbox.Runner
	ID() string
	Close(ctx context.Context) error
	WriteFiles(ctx context.Context, files ...sandbox.File) (sandbox.Result, error)
	ListFiles(ctx context.Context) ([]sandbox.FileInfo, error)
	ReadFile(ctx context.Context, path string) ([]byte, error)
	Upload(ctx context.Context, path string, r io.ReaderAt, size int64, options sandbox.TransferOptions) (sandbox.Result, error)
	Download(ctx context.Context, path string, w io.Writer, options sandbox.TransferOptions) (int64, error)
}

// A sessionSource lets the same checks use the sessions of an embedded manager or of a daemon.
type sessionSource interface {
	open(ctx context.Context) (session, error)
	// find returns a new handle to s, even if s is from before a restart. It fails for a session that was
	// closed.
	find(ctx context.Context, s session) (session, error)
	fork(ctx context.Context, s session) (session, sandbox.Origin, error)
}

type managerSource struct{ *sessions.Manager }

func (m managerSource) open(ctx context.Context) (session, error) {
	s, _, err := m.Open(ctx, sessions.Options{})
	return s, err
}

func (m managerSource) find(ctx context.Context, s session) (session, error) {
	return m.Get(ctx, "", s.ID())
}

func (managerSource) fork(ctx context.Context, s session) (session, sandbox.Origin, error) {
	forked, err := s.(*sessions.Session).Fork(ctx, "")
	if err != nil {
		return nil, sandbox.Origin{}, err
	}
	return forked, forked.Info().Origin, nil
}

type daemonSource struct{ *client.Client }

func (d daemonSource) open(ctx context.Context) (session, error) {
	return d.OpenSession(ctx, client.SessionOptions{})
}

func (d daemonSource) find(ctx context.Context, s session) (session, error) {
	return d.Session(ctx, s.ID())
}

func (daemonSource) fork(ctx context.Context, s session) (session, sandbox.Origin, error) {
	forked, err := s.(*client.Session).Fork(ctx, "")
	if err != nil {
		return nil, sandbox.Origin{}, err
	}
	info, err := forked.Info(ctx)
	return forked, info.Origin, err
}
