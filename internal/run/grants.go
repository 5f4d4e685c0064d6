package run

import (
	"context"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A Host answers one call's API calls, and lists them when it ends.
type Host interface {
	sandbox.Host
	End() (calls []sandbox.BrokeredCall, total int64)
}

// A Broker gives calls their grants. The zero Broker has none.
type Broker struct {
	check func(caller string, grants []string, inSession bool) error
	begin func(GrantUse) (Host, error)
}

// GrantUse has the fields of broker.Use. That package runs calls through this one, so it cannot be imported here.
type GrantUse = struct {
	Caller, RequestID string
	Grants            []string
	InSession         bool
	Timeout           time.Duration
	Journal           func(sandbox.BrokeredCall) error
}

// BrokerOf adapts a *broker.Broker, whose type this package cannot name.
func BrokerOf[Use ~GrantUse, Run Host](broker interface {
	Check(caller string, grants []string, inSession bool) error
	Begin(Use) (Run, error)
}) Broker {
	begin := func(use GrantUse) (Host, error) { return broker.Begin(Use(use)) }
	return Broker{check: broker.Check, begin: begin}
}

// checkGrants refuses unless both the session and the caller have these grants.
func (t *Terms) checkGrants(grants []string) error {
	if t.Session != nil {
		if err := check.SessionGrants(t.Session.Grants, grants); err != nil {
			return err
		}
	}
	switch {
	case t.Caller.Broker.check != nil:
		return t.Caller.Broker.check(t.Caller.Name, grants, t.Session != nil)
	case len(grants) > 0:
		return sandbox.Refuse(sandbox.ReasonPermission, "there is no broker here, and so no grant named %.64q", grants[0])
	}
	return nil
}

// beginGrants returns the host for a request that has passed checkGrants.
func (t *Terms) beginGrants(ctx context.Context, req *sandbox.Request, timeout time.Duration) (Host, error) {
	if t.Caller.Broker.begin == nil {
		return new(apicall.Trace), nil // It refuses every API call, and still lists them.
	}
	use := GrantUse{
		Caller:    t.Caller.Name,
		RequestID: req.ID,
		Grants:    req.Grants,
		Timeout:   timeout,
	}
	if t.Session != nil {
		use.InSession = true
		use.Journal = func(call sandbox.BrokeredCall) error { return t.Session.Journal(ctx, call) }
	}
	return t.Caller.Broker.begin(use)
}
