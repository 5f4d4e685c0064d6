package store

import (
	"fmt"
	"math"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
)

// Usage is what an owner, or one of its end users, holds or may hold.
type Usage struct {
	Sessions int
	Bytes    int64
}

// Quotas are an owner's, and each of its end users'.
type Quotas struct{ Owner, User Usage }

// Unlimited are quotas that are never full.
var Unlimited = Quotas{
	Owner: Usage{Sessions: math.MaxInt, Bytes: math.MaxInt64},
	User:  Usage{Sessions: math.MaxInt, Bytes: math.MaxInt64},
}

// Plus returns the quotas with room for more bytes.
func (q Quotas) Plus(bytes int64) Quotas {
	q.Owner.Bytes = min(q.Owner.Bytes, math.MaxInt64-bytes) + bytes
	q.User.Bytes = min(q.User.Bytes, math.MaxInt64-bytes) + bytes
	return q
}

// A QuotaError says which quota is full.
type QuotaError struct {
	Message string
	// User is the end user whose quota it is. It is empty for the owner's.
	User string
	// Excess is how many bytes must go for there to be room. It is zero if that would not help.
	Excess int64
}

func (e QuotaError) Error() string { return e.Message }

// Check returns a [QuotaError] if used is past a quota. used is the usage of an end user, or of the whole
// owner if user is empty. When creating, it already counts the new session. A call may start while there
// is any room, so one call can take the usage past the quota.
func (q Quotas) Check(user string, used Usage, creating bool) error {
	who := "caller"
	limit := q.Owner
	if user != "" {
		who = "end user"
		limit = q.User
	}
	switch {
	case creating && used.Sessions > limit.Sessions:
		return QuotaError{Message: fmt.Sprintf("this %s is at its limit of %d sessions: close one", who, limit.Sessions), User: user}
	case used.Bytes >= limit.Bytes:
		return QuotaError{
			Message: fmt.Sprintf("this %s's sessions are at their storage limit of %s: close one", who, size.Format(limit.Bytes)),
			User:    user,
			Excess:  used.Bytes - limit.Bytes + 1,
		}
	}
	return nil
}

// Accounts returns the users whose usage a session counts in. The empty name stands for the owner as a
// whole.
func (s *Session) Accounts() []string {
	if s.User == "" {
		return []string{""}
	}
	return []string{"", s.User}
}
