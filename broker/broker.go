// Package broker lets code in a sandbox call an API without holding its credential, its
// address or a network. An operator defines grants, a request names the ones that it
// needs, and the broker checks each call against their routes before it adds the credential.
package broker

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/dispatch"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Config holds a [Broker]'s settings.
type Config struct {
	// Grants are by name. They must not be changed afterwards.
	Grants map[string]Grant
	// Caller, if set, stands for every caller, in the grants and in what is minted. It is for
	// a program that holds grants in its own name, on behalf of several owners of sessions.
	Caller string
	// Logger is told when a credential cannot be minted or is echoed. It never gets a
	// credential or an address. The default discards.
	Logger *slog.Logger
}

// A Broker holds grants and the connections to their APIs. It is safe for concurrent use.
// A nil Broker has no grants.
type Broker struct {
	grants map[string]*grant
	caller string
	logger *slog.Logger
}

// grant is a checked Grant.
type grant struct {
	Grant
	name                            string
	base                            string
	origin                          origin
	routes                          []*route // In order of precedence.
	requestHeaders, responseHeaders []string
	transport                       *http.Transport
}

// New checks the grants, and that their secrets can be read.
func New(config Config) (*Broker, error) {
	b := &Broker{grants: map[string]*grant{}, caller: config.Caller, logger: cmp.Or(config.Logger, slog.New(slog.DiscardHandler))}
	for _, name := range slices.Sorted(maps.Keys(config.Grants)) {
		g, err := newGrant(name, config.Grants[name])
		if err != nil {
			return nil, at(err, "grants", name)
		}
		b.grants[name] = g
	}
	return b, nil
}

func newGrant(name string, config Grant) (*grant, error) {
	if err := config.check(name); err != nil {
		return nil, err
	}
	if minter, ok := config.Credential.Minter.(verifier); ok {
		if err := minter.verify(); err != nil {
			return nil, at(err, "credential")
		}
	}
	base, _ := parseURL(config.BaseURL)
	g := &grant{
		Grant: config, name: name, origin: newOrigin(base), transport: newTransport(config.RootCAs),
		requestHeaders:  lowered(requestHeaders, config.RequestHeaders),
		responseHeaders: lowered(responseHeaders, config.ResponseHeaders),
	}
	g.base = base.Scheme + "://" + base.Host + g.origin.basePath
	l := &g.Limits
	l.Calls, l.InFlight, l.Timeout = cmp.Or(l.Calls, 1000), cmp.Or(l.InFlight, 16), cmp.Or(l.Timeout, 30*time.Second)
	l.Bytes, l.ResponseBytes = cmp.Or(l.Bytes, 64<<20), cmp.Or(l.ResponseBytes, 8<<20)
	for _, r := range config.Routes {
		compiled, _ := r.compile()
		g.routes = append(g.routes, compiled)
	}
	slices.SortStableFunc(g.routes, byPrecedence)
	return g, nil
}

func lowered(usual, more []string) []string {
	all := slices.Concat(usual, more)
	for i := range all {
		all[i] = strings.ToLower(all[i])
	}
	return all
}

// Close closes the idle connections.
func (b *Broker) Close() error {
	for _, g := range b.all() {
		g.transport.CloseIdleConnections()
	}
	return nil
}

func (b *Broker) all() map[string]*grant {
	if b == nil {
		return nil
	}
	return b.grants
}

func (b *Broker) nameOf(caller string) string {
	if b == nil {
		return caller
	}
	return cmp.Or(b.caller, caller)
}

func (g *grant) admits(caller string) bool {
	return slices.Contains(g.Callers, caller) || slices.Contains(g.Callers, "*")
}

// Describe returns the grants that a caller may use, sorted by name.
func (b *Broker) Describe(caller string) []sandbox.Grant {
	var all []sandbox.Grant
	for _, name := range slices.Sorted(maps.Keys(b.all())) {
		if g := b.grants[name]; g.admits(b.nameOf(caller)) {
			hide := func(text string) string { return string(g.origin.hide([]byte(text))) }
			all = append(all, sandbox.Grant{
				Name: name, AllowInSessions: g.AllowInSessions, Routes: g.routeNames(),
				Description: hide(g.Description), Declarations: hide(g.Declarations),
			})
		}
	}
	return all
}

func (g *grant) routeNames() []string {
	names := make([]string, len(g.Routes))
	for i, r := range g.Routes {
		names[i] = r.String()
	}
	return names
}

// Check returns a refusal unless the caller may use these grants. One that is only another
// caller's looks like one that does not exist.
func (b *Broker) Check(caller string, grants []string, inSession bool) error {
	for _, name := range grants {
		g := b.all()[name]
		if g == nil || !g.admits(b.nameOf(caller)) {
			var own []string
			for _, g := range b.Describe(caller) {
				own = append(own, g.Name)
			}
			return sandbox.Refuse(sandbox.ReasonPermission, "this caller has no grant named %.64q: it has %s", name, cmp.Or(strings.Join(own, ", "), "none"))
		}
		if inSession && !g.AllowInSessions {
			return sandbox.Refuse(sandbox.ReasonPermission, "the grant %q does not allow sessions: use it in a fresh run, or set allow_in_sessions", name)
		}
	}
	return nil
}

// Sandbox runs each call in a fresh sandbox of provider, with the grants that the request
// names out of the caller's. It is for programs that embed a provider.
func (b *Broker) Sandbox(provider *sandbox.Provider, caller string) sandbox.Sandbox {
	return sandbox.Sandbox{Runner: &runner{b, dispatch.New(provider.Backend), caller}}
}

type runner struct {
	broker     *Broker
	dispatcher *dispatch.Dispatcher
	caller     string
}

func (r *runner) Run(ctx context.Context, req sandbox.Request) (sandbox.Result, error) {
	return r.dispatcher.RunFresh(ctx, req, dispatch.Unlimited, func(req *sandbox.Request, timeout time.Duration) (dispatch.Host, error) {
		return r.broker.Begin(Use{Caller: r.caller, RequestID: req.ID, Grants: req.Grants, Timeout: timeout})
	})
}
