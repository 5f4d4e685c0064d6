package run

import (
	"context"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A Scope is where one call runs: in a fresh sandbox, or in a session. It is used for that call alone.
type Scope interface {
	// Enter waits for the call's turn. Any error is a refusal, and otherwise Leave follows.
	Enter(ctx context.Context) (Terms, error)
	// Execute finds a sandbox and passes it to exec. It then keeps what should be kept, and gives
	// the result its record. It may call exec again after a refusal, and never after a result. A
	// rewind needs no sandbox, so exec is not called for one.
	Execute(ctx context.Context, req *sandbox.Request, exec Exec) (sandbox.Result, error)
	// Leave ends the turn.
	Leave()
}

// Exec runs the call's code in a sandbox, and returns a result that has no record yet. Any error
// is a refusal: once the sandbox may have changed, a failure is a result with the outcome "lost".
type Exec func(ctx context.Context, instance sandbox.Instance) (sandbox.Result, error)

// Terms are what a scope requires of a call.
type Terms struct {
	Caller Caller
	// Floor applies on top of the request's own.
	Floor sandbox.Isolation
	// Session is nil for a fresh sandbox.
	Session *SessionTerms
}

// SessionTerms are the terms that only a session has.
type SessionTerms struct {
	// Sequence returns the number that the call will have in the chain. It is asked once the call is claimed.
	Sequence func() uint64
	// Grants are those that the session was opened with. A call may name no others.
	Grants []string
	// User and Attributes are the values that a grant can bind.
	User       string
	Attributes map[string]string
	// Journal stores each API call that changes something, before it is sent.
	Journal func(context.Context, sandbox.BrokeredCall) error
	// HasFile reports whether the work directory has an entry at a clean path. It is asked once the
	// sandbox is awake.
	HasFile func(path string) bool
	// Pause is nil unless the session has a paused cell. Pending then reads what that waits for, or refuses.
	Pause   *Pause
	Pending func(context.Context) ([]sandbox.PendingCall, error)
	// Paused is told of the pause that a call has ended in, which must be stored along with its result.
	Paused func(*Pause)
}

func (t *Terms) hasFile(path string) bool { return t.Session != nil && t.Session.HasFile(path) }

// A Caller is whom a call is made for. The zero Caller has no grants, and never waits for a slot.
type Caller struct {
	Name   string
	Broker Broker
	// Admit waits for a slot to run in, or refuses.
	Admit func(ctx context.Context, caller string) (release func(), err error)
}

// Acquire waits for a slot to run in. Any error is a refusal.
func (c Caller) Acquire(ctx context.Context) (release func(), err error) {
	if c.Admit == nil {
		return func() {}, nil
	}
	return c.Admit(ctx, c.Name)
}

// sequence is the call's number in its session's chain, or zero if there is no session.
func (t *Terms) sequence() uint64 {
	if t.Session == nil {
		return 0
	}
	return t.Session.Sequence()
}
