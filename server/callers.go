package server

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"

	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A Caller is whom a token belongs to. Callers own sessions and share the daemon fairly.
type Caller struct {
	Name string
	// MinimumIsolation is the operator's floor for this caller alone.
	MinimumIsolation sandbox.Isolation
}

// An Authenticator finds the caller of a bearer token. It must be safe for
// concurrent use.
type Authenticator interface {
	// Authenticate returns [ErrUnknownToken] for a bad token. Any other error is an outage.
	Authenticate(ctx context.Context, token string) (Caller, error)
}

// A HashAuthenticator also knows a token by its SHA-256. Session tokens need one: each is good
// only while the token that minted it is.
type HashAuthenticator interface {
	Authenticator
	AuthenticateHash(ctx context.Context, hash [sha256.Size]byte) (Caller, error)
}

// ErrUnknownToken means that a token is no caller's.
var ErrUnknownToken = protoconv.ErrUnauthenticated

// SingleToken knows one caller, named "default". It keeps only the token's hash.
func SingleToken(token string) HashAuthenticator { return singleToken(sha256.Sum256([]byte(token))) }

type singleToken [sha256.Size]byte

func (want singleToken) Authenticate(ctx context.Context, token string) (Caller, error) {
	return want.AuthenticateHash(ctx, sha256.Sum256([]byte(token)))
}

func (want singleToken) AuthenticateHash(_ context.Context, got [sha256.Size]byte) (Caller, error) {
	if subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
		return Caller{}, ErrUnknownToken
	}
	return Caller{Name: "default"}, nil
}
