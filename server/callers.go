package server

import (
	"crypto/sha256"
	"crypto/subtle"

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
	Authenticate(token string) (caller Caller, ok bool)
}

// SingleToken knows one caller, named "default". It keeps only the token's hash.
func SingleToken(token string) Authenticator { return singleToken(sha256.Sum256([]byte(token))) }

type singleToken [sha256.Size]byte

func (want singleToken) Authenticate(token string) (Caller, bool) {
	got := sha256.Sum256([]byte(token))
	return Caller{Name: "default"}, subtle.ConstantTimeCompare(got[:], want[:]) == 1
}
