package daemon

import (
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"
	"log/slog"

	"github.com/plimsoll-sandbox/plimsoll/internal/callers"
	"github.com/plimsoll-sandbox/plimsoll/internal/settings"
	"github.com/plimsoll-sandbox/plimsoll/server"
)

// A token shorter than this gets a warning.
const shortToken = 16

var errNoCredential = errors.New(`no caller has a token, so there is no one to serve. Make one with

    plimsoll callers create NAME

(which keeps its hash in PLIMSOLL_CALLERS_FILE), or for a single caller run

    export PLIMSOLL_TOKEN=$(openssl rand -hex 24)`)

func authenticator(s *settings.Settings, logger *slog.Logger) (server.Authenticator, error) {
	var all anyOf
	if s.Token != "" {
		if len(s.Token) < shortToken {
			logger.Warn("PLIMSOLL_TOKEN is short enough to guess: use at least 16 random characters")
		}
		all = append(all, server.SingleToken(s.Token))
	}
	path := s.CallersFile
	if path == "" {
		if s.Token != "" {
			return all, nil
		}
		var err error
		if path, err = callers.DefaultPath(); err != nil {
			return nil, errNoCredential
		}
	}
	file, err := watch(path, logger)
	switch {
	case s.Token == "" && errors.Is(err, fs.ErrNotExist):
		return nil, errors.Join(err, errNoCredential)
	case err != nil:
		return nil, err
	case s.Token == "" && file.empty():
		return nil, errNoCredential
	}
	// The file goes first, so that a token in both places keeps its name and its floor.
	return append(anyOf{file}, all...), nil
}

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
