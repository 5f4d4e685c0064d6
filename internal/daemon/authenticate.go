package daemon

import (
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"
	"log/slog"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/callers"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/reload"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
	"github.com/plimsoll-sandbox/plimsoll/server"
)

// A PLIMSOLL_TOKEN of fewer than minTokenLength bytes gets a warning, and a hardened daemon refuses it.
const minTokenLength = 16

var errNoCredential = errors.New(`no caller has a token, so there is no one to serve. Make one with

    plimsoll callers create NAME

(which keeps its hash in PLIMSOLL_CALLERS_FILE), or for a single caller run

    export PLIMSOLL_TOKEN=$(openssl rand -hex 24)`)

// authenticator decides whose tokens the daemon accepts: those of the callers file, PLIMSOLL_TOKEN, or both.
// Beside PLIMSOLL_TOKEN, the file at the default path counts only if it lists that token.
func authenticator(s *settings.Settings, logger *slog.Logger) (server.Authenticator, error) {
	path := s.CallersFile
	if path == "" {
		path, _ = callers.DefaultPath() // If there is no default path, reading the file fails below.
	}
	listed, err := reload.WatchCallers(logger, path)
	file := fileAuthenticator{listed}
	_, tokenIsListed := listed.Lookup(sha256.Sum256([]byte(s.Token)))
	switch {
	case s.Token == "" && errors.Is(err, fs.ErrNotExist):
		return nil, errors.Join(err, errNoCredential)
	case err != nil && (s.Token == "" || s.CallersFile != ""):
		return nil, err
	case s.Token == "" && listed.Empty():
		return nil, errNoCredential
	case s.Token == "" || tokenIsListed:
		// A listed token is in the environment for a client's sake. If the daemon also accepted it as the
		// caller "default", revoking it in the file would have no effect.
		return file, nil
	case len(s.Token) < minTokenLength:
		logger.Warn("PLIMSOLL_TOKEN is short enough to guess: use at least 16 random characters")
	}
	if s.CallersFile == "" {
		return server.SingleToken(s.Token), nil
	}
	return anyOf{file, server.SingleToken(s.Token)}, nil
}

// fileAuthenticator accepts the tokens that the callers file lists now.
type fileAuthenticator struct{ callers *reload.Callers }

func (a fileAuthenticator) Authenticate(ctx context.Context, token string) (server.Caller, error) {
	return a.AuthenticateHash(ctx, sha256.Sum256([]byte(token)))
}

func (a fileAuthenticator) AuthenticateHash(_ context.Context, hash [sha256.Size]byte) (server.Caller, error) {
	caller, ok := a.callers.Lookup(hash)
	if !ok {
		return server.Caller{}, server.ErrUnknownToken
	}
	return server.Caller{Name: caller.Name, MinimumIsolation: caller.MinimumIsolation}, nil
}

// anyOf accepts a token that any of its authenticators accepts. The first to do so names the caller.
type anyOf []server.HashAuthenticator

func (all anyOf) Authenticate(ctx context.Context, token string) (server.Caller, error) {
	return all.AuthenticateHash(ctx, sha256.Sum256([]byte(token)))
}

func (all anyOf) AuthenticateHash(ctx context.Context, hash [sha256.Size]byte) (server.Caller, error) {
	for _, one := range all {
		if caller, err := one.AuthenticateHash(ctx, hash); err == nil {
			return caller, nil
		}
	}
	return server.Caller{}, server.ErrUnknownToken
}
