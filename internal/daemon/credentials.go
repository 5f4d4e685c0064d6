package daemon

import (
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"
	"log/slog"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/callers"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
	"github.com/plimsoll-sandbox/plimsoll/server"
)

// A token shorter than this gets a warning.
const shortToken = 16

var errNoCredential = errors.New(`no caller has a token, so there is no one to serve. Make one with

    plimsoll callers create NAME

(which keeps its hash in PLIMSOLL_CALLERS_FILE), or for a single caller run

    export PLIMSOLL_TOKEN=$(openssl rand -hex 24)`)

func authenticator(s *settings.Settings, logger *slog.Logger) (server.Authenticator, error) {
	path := s.CallersFile
	if path == "" {
		path, _ = callers.DefaultPath() // With none, there is no such file.
	}
	file, err := watch(path, logger)
	_, unlisted := file.Authenticate(context.Background(), s.Token)
	switch {
	case s.Token == "" && errors.Is(err, fs.ErrNotExist):
		return nil, errors.Join(err, errNoCredential)
	case err != nil && (s.Token == "" || s.CallersFile != ""):
		return nil, err
	case s.Token == "" && file.empty():
		return nil, errNoCredential
	case s.Token == "" || unlisted == nil:
		// A token of the file's was exported for a client. As "default" too, it could not be revoked.
		return file, nil
	case len(s.Token) < shortToken:
		logger.Warn("PLIMSOLL_TOKEN is short enough to guess: use at least 16 random characters")
	}
	if s.CallersFile == "" {
		return server.SingleToken(s.Token), nil
	}
	return anyOf{file, server.SingleToken(s.Token)}, nil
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
