package broker

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// maxListedRoutes bounds the routes that a refusal lists for each grant.
const maxListedRoutes = 40

// A Use says who wants which grants, for one run. A [Minter] gets it too.
type Use struct {
	Caller, RequestID string
	// Grants names the grants that the run's code may use.
	Grants []string
	// InSession is true for a session's cell, which can use only grants that have AllowInSessions.
	InSession bool
	// Timeout is the run's time limit. The broker retries no call if the pause would outlast it. Zero means
	// that it is not known.
	Timeout time.Duration
	// Journal, if set, is told of each call that changes something, before it is sent. If
	// it fails, the call is not sent. It must be safe for concurrent use.
	Journal func(sandbox.BrokeredCall) error
	// User and Attributes are the session's. They come from the caller, and never from the code.
	User       string
	Attributes map[string]string
	// Credentials are the request's. No [Minter] but [FromRequest] gets them.
	Credentials sandbox.Credentials
	// DiskBytes bounds one file that is saved or uploaded. Zero means the default of [sandbox.Limits].
	DiskBytes int64
	// Spent is [Run.Spent] of the run that this one resumes, or nil.
	Spent []byte
}

// A Run is the [sandbox.Host] of one run: its grants, its budgets and its trace.
type Run struct {
	trace  apicall.Trace
	broker *Broker
	use    Use
	began  time.Time
	grants []*activeGrant
	spool  spool

	// mu guards secrets, and what changes in the active grants and their budgets.
	mu sync.Mutex
	// secrets has the credentials of all the run's grants, since one API may echo another's.
	secrets secretForms
}

// Begin starts a run, or refuses as [Broker.CheckUse] does. No credential is minted and no connection is made
// until the run's first API call. [Run.End] ends it.
func (b *Broker) Begin(use Use) (*Run, error) {
	all := b.current()
	use.Caller = b.effectiveCaller(use.Caller)
	bindings, err := all.bind(&use)
	if err != nil {
		return nil, err
	}
	r := &Run{broker: b, use: use, began: time.Now()}
	r.spool.run = r
	for i, name := range use.Grants {
		if !slices.Contains(use.Grants[:i], name) {
			r.grants = append(r.grants, newActiveGrant(r, all[name], bindings[i]))
			r.trace.Handler = r.handle
			r.trace.Transfer = r.transfer
		}
	}
	r.restoreSpent()
	return r, nil
}

// knownSecrets returns the credentials that an answer must not hold: those that have been minted, and the
// request's own even if their grants have made no call. The run's mutex must be held.
func (r *Run) knownSecrets() secretForms {
	if r.secrets == nil && len(r.use.Credentials) > 0 {
		r.secrets = formsOf(slices.Collect(maps.Values(r.use.Credentials))...)
	}
	return r.secrets
}

// Call implements [sandbox.Host].
func (r *Run) Call(ctx context.Context, message []byte) []byte { return r.trace.Call(ctx, message) }

// End ends the grants and cancels the calls in flight. It returns the calls in order, and how many there were.
// The total is more than len(calls) if there were too many refused calls to list.
func (r *Run) End() (calls []sandbox.BrokeredCall, total int64) {
	defer r.spool.end()
	return r.trace.End()
}

// handle is the [apicall.Handler] through which every API call goes. It matches the call to a route, counts
// it, and checks its path, headers and body. Only then is a credential minted and the call sent. A malformed
// call arrives with its failure already set.
func (r *Run) handle(ctx context.Context, req *apicall.Request, failure *apicall.Error, call *sandbox.BrokeredCall) (apicall.Answer, *apicall.Error) {
	var found match
	if failure == nil {
		req.Method = strings.ToUpper(req.Method)
		found, failure = r.match(req)
	}
	if failure != nil {
		// A call that matches nothing counts against every grant, so that guessing at routes is not free.
		for _, g := range r.grants {
			_ = g.budgetsFor(nil).spendCall()
		}
		return apicall.Answer{}, failure
	}
	call.Grant = found.grant.name
	call.Method = req.Method
	call.Changes = found.route.changes

	out := outgoing{
		grant:   found.grant,
		route:   found.route,
		method:  req.Method,
		saving:  req.Save,
		call:    call,
		budgets: found.grant.budgetsFor(found.route),
	}
	if apicall.IsApproved(ctx) {
		return out.sendApproved(ctx, req, found.target)
	}
	failure = out.budgets.spendCall()
	if failure == nil {
		failure = out.build(req, found.target)
	}
	if failure != nil {
		return apicall.Answer{}, failure
	}
	if found.grant.needsApproval(found.route, found.target) {
		return apicall.Answer{}, out.awaitApproval(ctx)
	}
	return out.sendInSpan(ctx)
}

// build checks what the code asked for, and sets the path, the headers and the body to send.
func (o *outgoing) build(req *apicall.Request, t target) (failure *apicall.Error) {
	o.path, failure = o.route.build(t, o.grant.bound.params)
	if failure != nil {
		return failure
	}
	o.header, failure = o.grant.header(req)
	if failure != nil {
		return failure
	}
	if !o.call.Changes && slices.Contains(o.route.Query, "query") {
		values, _ := url.ParseQuery(strings.ReplaceAll(t.query, ";", "%3B"))
		o.call.Changes = anyMutation(values["query"])
	}
	return o.setBody(req)
}

// A match is the grant and the route that a call fits.
type match struct {
	grant  *activeGrant
	route  *route
	target target
}

// match finds the one route that a call fits, among the run's grants or in the grant that the call names.
func (r *Run) match(req *apicall.Request) (match, *apicall.Error) {
	t, failure := parseTarget(req.Path)
	if failure != nil {
		return match{}, r.withRoutes(failure)
	}
	var found []match
	for _, g := range r.grants {
		if req.Grant != "" && req.Grant != g.name {
			continue
		}
		if route, relative := g.find(req.Method, t); route != nil {
			found = append(found, match{grant: g, route: route, target: relative})
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return match{}, apicall.Fail(apicall.CodeRoute, "the grants %q and %q both have this route: choose one, as in host.use(%[1]q)", found[0].grant.name, found[1].grant.name)
	case req.Grant != "" && !slices.Contains(r.use.Grants, req.Grant):
		return match{}, r.withRoutes(apicall.Fail(apicall.CodeRoute, "this call has no grant named %.64q", req.Grant))
	}
	return match{}, r.withRoutes(apicall.Fail(apicall.CodeRoute, "%.16s %.200s is not a granted route", req.Method, req.Path))
}

// find returns the first route that a target fits, or nil. A link in an answer may start with the base URL's
// own path, so find also tries the target without that, and returns the one that fitted.
func (g *grant) find(method string, t target) (*route, target) {
	for _, r := range g.routes {
		if r.Method == method && r.fits(t.segments) {
			return r, t
		}
	}
	n := strings.Count(g.origin.basePath, "/")
	startsWithBase := n > 0 && len(t.segments) > n && "/"+strings.Join(t.segments[:n], "/") == g.origin.basePath
	if startsWithBase {
		return g.find(method, target{segments: t.segments[n:], query: t.query})
	}
	return nil, t
}

// withRoutes adds the granted routes to a failure's hint, so that the code's author can correct the call.
func (r *Run) withRoutes(failure *apicall.Error) *apicall.Error {
	for _, g := range r.grants {
		var names []string
		for _, route := range g.Routes[:min(len(g.Routes), maxListedRoutes)] {
			names = append(names, route.String())
		}
		if more := len(g.Routes) - len(names); more > 0 {
			names = append(names, fmt.Sprintf("and %d more", more))
		}
		failure.Hint += fmt.Sprintf(". The grant %s has: %s", g.name, strings.Join(names, ", "))
	}
	return failure
}
