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
	// Spent returns what has been used of the grants' budgets, for the call that resumes a pause.
	Spent() []byte
}

// noGrants is the Host where there is no broker. It refuses every API call, and still lists them.
type noGrants struct{ apicall.Trace }

func (*noGrants) Spent() []byte { return nil }

// A Broker gives calls their grants. The zero Broker has none.
type Broker struct {
	check func(GrantUse) error
	begin func(GrantUse) (Host, error)
}

// GrantUse has the fields of broker.Use. That package runs calls through this one, so it cannot be imported here.
type GrantUse = struct {
	Caller, RequestID string
	Grants            []string
	InSession         bool
	Timeout           time.Duration
	Journal           func(sandbox.BrokeredCall) error
	User              string
	Attributes        map[string]string
	Credentials       sandbox.Credentials
	DiskBytes         int64
	Spent             []byte
}

// BrokerOf adapts a *broker.Broker, whose type this package cannot name.
func BrokerOf[Use ~GrantUse, Run Host](broker interface {
	CheckUse(Use) error
	Begin(Use) (Run, error)
}) Broker {
	return Broker{
		check: func(use GrantUse) error { return broker.CheckUse(Use(use)) },
		begin: func(use GrantUse) (Host, error) { return broker.Begin(Use(use)) },
	}
}

// grantUse says who asks for a request's grants.
func (t *Terms) grantUse(req *sandbox.Request, grants []string) GrantUse {
	use := GrantUse{
		Caller:      t.Caller.Name,
		RequestID:   req.ID,
		Grants:      grants,
		Credentials: req.Credentials,
	}
	if t.Session != nil {
		use.InSession = true
		use.User = t.Session.User
		use.Attributes = t.Session.Attributes
	}
	return use
}

// checkGrants refuses unless both the session and the caller have a request's grants, and all that they need.
func (t *Terms) checkGrants(req *sandbox.Request, grants []string) error {
	if t.Session != nil {
		if err := check.SessionGrants(t.Session.Grants, grants); err != nil {
			return err
		}
	}
	switch {
	case t.Caller.Broker.check != nil:
		return t.Caller.Broker.check(t.grantUse(req, grants))
	case len(grants) > 0:
		return sandbox.Refuse(sandbox.ReasonPermission, "there is no broker here, and so no grant named %.64q", grants[0])
	}
	return nil
}

// beginGrants returns the host for a request that has passed checkGrants.
func (t *Terms) beginGrants(ctx context.Context, req *sandbox.Request, leg *leg, diskBytes int64) (Host, error) {
	if t.Caller.Broker.begin == nil {
		return new(noGrants), nil
	}
	use := t.grantUse(req, leg.grants)
	use.Timeout = leg.timeout
	use.Spent = leg.spent()
	use.DiskBytes = diskBytes
	if t.Session != nil {
		use.Journal = func(call sandbox.BrokeredCall) error { return t.Session.Journal(ctx, call) }
	}
	return t.Caller.Broker.begin(use)
}
