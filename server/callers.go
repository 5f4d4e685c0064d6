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

// A HashAuthenticator can also find a caller by the SHA-256 of its token. A server needs one to mint
// session tokens, because each is valid only while the token that minted it is.
type HashAuthenticator interface {
	Authenticator
	// AuthenticateHash is like Authenticate, for the token that has this hash.
	AuthenticateHash(ctx context.Context, hash [sha256.Size]byte) (Caller, error)
}

// ErrUnknownToken means that a token belongs to no caller.
var ErrUnknownToken = protoconv.ErrUnauthenticated

// SingleToken returns an authenticator with one caller, named "default". It keeps only the token's hash.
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
