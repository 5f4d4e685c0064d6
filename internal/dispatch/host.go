package dispatch

import (
	"cmp"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/apicall"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A Host answers one run's API calls, and accounts for them when it ends. It holds nothing
// before its first call.
type Host interface {
	sandbox.Host
	End() (calls []sandbox.BrokeredCall, total int64)
}

// Grants returns the host for a request's grants, or refuses.
type Grants func(req *sandbox.Request, timeout time.Duration) (Host, error)

// NoGrants is for a provider without a broker.
func NoGrants(req *sandbox.Request, _ time.Duration) (Host, error) {
	if len(req.Grants) > 0 {
		return nil, sandbox.Refuse(sandbox.ReasonPermission, "there is no broker here, and so no grant named %.64q", req.Grants[0])
	}
	return new(apicall.Trace), nil
}

// Timeout is the time limit that applies to a request.
func (d *Dispatcher) Timeout(req *sandbox.Request) time.Duration {
	return cmp.Or(time.Duration(req.TimeoutMillis())*time.Millisecond, d.Description.Limits.DefaultTimeout)
}
