// Package store is what sessions need of a database. It holds opaque bytes, and its one
// rule is the fence: a write names the version that it has seen, and fails on any other.
package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// The failures that are not outages.
var (
	ErrNotFound = errors.New("it is not in the store")
	ErrKeyInUse = errors.New("the key is in use")
	// ErrStale means that the session has changed, or ended, since it was read.
	ErrStale   = errors.New("the session has changed meanwhile")
	ErrDamaged = errors.New("the stored data is damaged")
)

// A Session is one row.
type Session struct {
	sandbox.SessionInfo
	Owner string
	// Version rises with every Commit and Fence.
	Version    int64
	HeadSHA256 string
	// Provider made the Box, and the parts that are not files.
	Provider, Box string
	// PartsSum is a digest of all the parts.
	PartsSum []byte
	// Claimed means that call Sequence+1 has been claimed, and has no record yet.
	Claimed bool
	// Leased means that the claim's holder has been heard from lately, in a store that is shared.
	Leased bool
}

// A Call is a claim, or a finished call.
type Call struct {
	Sequence  uint64
	RequestID string
	Request   []byte
	// Answer is, for a claim, the start of what to answer if the call is lost.
	Answer []byte
	// Record is empty for a claim.
	Record []byte
}

// A Change is what one Commit writes.
type Change struct {
	// Session is the row as it is to be, but with the Version that was read. Its floor is not written.
	Session *Session
	// Grown is how much StoredBytes has risen.
	Grown int64
	// Parts are added, replaced, or if nil, removed.
	Parts map[string][]byte
	// Answer and Record finish the claimed call, if there is one.
	Answer, Record []byte
}

// A Filter chooses among one owner's sessions.
type Filter struct {
	// User, if set, is the only end user.
	User string
	// After is the last ID of the page before.
	After string
	Limit int
}

// A Store is safe for concurrent use. A write is all or nothing, and unless it says
// otherwise, it has reached the disk when it returns.
type Store interface {
	Create(ctx context.Context, s *Session, parts map[string][]byte, quotas Quotas) error
	Get(ctx context.Context, id string) (*Session, error)
	Find(ctx context.Context, owner, key string) (*Session, error)
	// List is sorted by ID.
	List(ctx context.Context, owner string, filter Filter) ([]*Session, error)
	// Unused returns some sessions that were last used before a time.
	Unused(ctx context.Context, before time.Time, limit int) ([]*Session, error)
	// Touch marks a session as used, and raises its floor to at least floor.
	Touch(ctx context.Context, id string, floor sandbox.Isolation) error
	// Delete returns the row as it last was. With a time that is not zero, it finds only a session unused since.
	Delete(ctx context.Context, id string, unusedSince time.Time) (*Session, error)

	// Claim gives a call the next place in the chain. It outlives the process when it
	// returns, and a loss of power once a later write has returned.
	Claim(ctx context.Context, s *Session, call Call, quotas Quotas) error
	// Lease is how long a claim holds unless it is renewed. It is zero if no other process has the store.
	Lease() time.Duration
	// Renew extends a claim's lease, and reports whether its call is to be interrupted.
	Renew(ctx context.Context, s *Session) (interrupted bool, err error)
	// Interrupt tells that to the holder of this call's claim, if there is one.
	Interrupt(ctx context.Context, id, requestID string) error
	// Unclaim forgets a claim under which nothing ran.
	Unclaim(ctx context.Context, s *Session) error
	// Journal adds to the claimed call's journal.
	Journal(ctx context.Context, s *Session, entry []byte) error
	// Fence raises the version, here and in s, so that the claim's holder can write no more.
	// It returns the journal.
	Fence(ctx context.Context, s *Session) (journal [][]byte, err error)
	// Commit raises the version, here and in change.Session, and ends any claim.
	Commit(ctx context.Context, change Change) error

	// Sequence finds a call or a claim.
	Sequence(ctx context.Context, id, requestID string) (uint64, error)
	Call(ctx context.Context, id string, sequence uint64) (Call, error)
	// Records returns those of finished calls, in order.
	Records(ctx context.Context, id string, after uint64, limit int) ([][]byte, error)
	Parts(ctx context.Context, id string) (map[string][]byte, error)

	PutAsset(ctx context.Context, name string, content []byte) error
	Asset(ctx context.Context, name string) ([]byte, error)
	// Secret returns the one with this name. If there is none, it is fresh from now on.
	Secret(ctx context.Context, name string, fresh []byte) ([]byte, error)

	// Collect deletes what failed or interrupted writes left behind. With alone, no write may be in
	// progress in any process, and it need not spare what is still being staged.
	Collect(ctx context.Context, alone bool) error
	Close() error
}

// Usage is what an owner, or one of its end users, holds or may hold.
type Usage struct {
	Sessions int
	Bytes    int64
}

// Quotas are an owner's, and each of its end users'.
type Quotas struct{ Owner, User Usage }

// A QuotaError says which quota is full.
type QuotaError string

func (e QuotaError) Error() string { return string(e) }

// Check is given the usage of the owner, under an empty user, or of a user. A new session is
// counted already. A call may start while there is any room, so one can pass the quota.
func (q Quotas) Check(user string, used Usage, creating bool) error {
	who, limit := "caller", q.Owner
	if user != "" {
		who, limit = "end user", q.User
	}
	switch {
	case creating && used.Sessions > limit.Sessions:
		return QuotaError(fmt.Sprintf("this %s is at its limit of %d sessions: close one", who, limit.Sessions))
	case used.Bytes >= limit.Bytes:
		return QuotaError(fmt.Sprintf("this %s's sessions are at their storage limit of %s: close one", who, size.Format(limit.Bytes)))
	}
	return nil
}

// Accounts are the users whose usage a session counts in, with "" for the owner's whole.
func (s *Session) Accounts() []string {
	if s.User == "" {
		return []string{""}
	}
	return []string{"", s.User}
}
