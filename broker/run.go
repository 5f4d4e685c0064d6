package broker

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// maxListedRoutes bounds the routes that a refusal lists for each grant.
const maxListedRoutes = 40

// A Use is one run's claim on some grants.
type Use struct {
	Caller, RequestID string
	Grants            []string
	InSession         bool
	// Timeout is the run's time limit.
	Timeout time.Duration
	// Journal, if set, is told of each call that changes something, before it is sent. If
	// it fails, the call is not sent. It must be safe for concurrent use.
	Journal func(sandbox.BrokeredCall) error
}

// A Run is the [sandbox.Host] of one run: its grants, its budgets and its trace.
type Run struct {
	trace  apicall.Trace
	broker *Broker
	use    Use
	began  time.Time
	leases []*lease

	// mu guards secrets, and what changes in the leases and their budgets.
	mu      sync.Mutex
	secrets traces
}

// Begin starts a run, or refuses as [Broker.Check] does. It holds nothing until its first call.
func (b *Broker) Begin(use Use) (*Run, error) {
	all := b.all()
	use.Caller = b.nameOf(use.Caller)
	if err := all.check(use.Caller, use.Grants, use.InSession); err != nil {
		return nil, err
	}
	r := &Run{broker: b, use: use, began: time.Now()}
	for i, name := range use.Grants {
		if !slices.Contains(use.Grants[:i], name) {
			r.leases = append(r.leases, newLease(r, all[name]))
			r.trace.Handler = r.handle
		}
	}
	return r, nil
}

// Call implements [sandbox.Host].
func (r *Run) Call(ctx context.Context, message []byte) []byte { return r.trace.Call(ctx, message) }

// End ends the grants and cancels the calls in flight. It returns the calls in order, and
// how many there were.
func (r *Run) End() (calls []sandbox.BrokeredCall, total int64) { return r.trace.End() }

// handle is the whole way of a call: match, count, check, and only then mint and send.
func (r *Run) handle(ctx context.Context, req *apicall.Request, failure *apicall.Error, call *sandbox.BrokeredCall) (apicall.Answer, *apicall.Error) {
	var found match
	if failure == nil {
		req.Method = strings.ToUpper(req.Method)
		found, failure = r.match(req)
	}
	if failure != nil {
		for _, l := range r.leases {
			_ = l.budgetsFor(nil).spendCall() // So that guessing at routes is not free.
		}
		return apicall.Answer{}, failure
	}
	call.Grant, call.Method, call.Changes = found.lease.name, req.Method, found.route.changes

	out := outgoing{lease: found.lease, method: req.Method, body: req.Body, call: call, budgets: found.lease.budgetsFor(found.route)}
	if failure = out.budgets.spendCall(); failure != nil {
		return apicall.Answer{}, failure
	}
	if out.path, failure = found.route.build(found.target); failure != nil {
		return apicall.Answer{}, failure
	}
	if out.header, failure = found.lease.header(req); failure != nil {
		return apicall.Answer{}, failure
	}
	return out.traced(ctx, found.route)
}

type match struct {
	lease  *lease
	route  *route
	target target
}

func (r *Run) match(req *apicall.Request) (match, *apicall.Error) {
	t, failure := parseTarget(req.Path)
	if failure != nil {
		return match{}, r.withRoutes(failure)
	}
	var found []match
	for _, l := range r.leases {
		if req.Grant == "" || req.Grant == l.name {
			if route, t := l.find(req.Method, t); route != nil {
				found = append(found, match{l, route, t})
			}
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return match{}, apicall.Fail(apicall.CodeRoute, "the grants %q and %q both have this route: choose one, as in host.use(%[1]q)", found[0].lease.name, found[1].lease.name)
	case req.Grant != "" && !slices.Contains(r.use.Grants, req.Grant):
		return match{}, r.withRoutes(apicall.Fail(apicall.CodeRoute, "this call has no grant named %.64q", req.Grant))
	}
	return match{}, r.withRoutes(apicall.Fail(apicall.CodeRoute, "%.16s %.200s is not a granted route", req.Method, req.Path))
}

// find also takes a path that starts with the base URL's, as links in answers may.
func (g *grant) find(method string, t target) (*route, target) {
	for _, r := range g.routes {
		if r.Method == method && r.fits(t.segments) {
			return r, t
		}
	}
	if n := strings.Count(g.origin.basePath, "/"); n > 0 && len(t.segments) > n && "/"+strings.Join(t.segments[:n], "/") == g.origin.basePath {
		return g.find(method, target{t.segments[n:], t.query})
	}
	return nil, t
}

func (r *Run) withRoutes(failure *apicall.Error) *apicall.Error {
	for _, l := range r.leases {
		var names []string
		for _, route := range l.Routes[:min(len(l.Routes), maxListedRoutes)] {
			names = append(names, route.String())
		}
		if more := len(l.Routes) - len(names); more > 0 {
			names = append(names, fmt.Sprintf("and %d more", more))
		}
		failure.Hint += fmt.Sprintf(". The grant %s has: %s", l.name, strings.Join(names, ", "))
	}
	return failure
}
