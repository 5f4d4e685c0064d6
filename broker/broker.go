// Package broker lets code in a sandbox call an API without holding its credential, its
// address or a network. An operator defines grants, a request names the ones that it
// needs, and the broker checks each call against their routes before it adds the credential.
package broker

import (
	"cmp"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/run"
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
	grants atomic.Pointer[grants]
	caller string
	logger *slog.Logger
}

// grants are by name, and never change.
type grants map[string]*grant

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
	b := &Broker{caller: config.Caller, logger: cmp.Or(config.Logger, slog.New(slog.DiscardHandler))}
	if err := b.Replace(config.Grants); err != nil {
		return nil, err
	}
	return b, nil
}

// Replace puts other grants in force, or if one is bad, changes nothing. A run that has
// begun keeps those that it began with.
func (b *Broker) Replace(configs map[string]Grant) error {
	checked := grants{}
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		g, err := newGrant(name, configs[name])
		if err != nil {
			return at(err, "grants", name)
		}
		checked[name] = g
	}
	if old := b.grants.Swap(&checked); old != nil {
		old.closeIdle()
	}
	return nil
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
	b.all().closeIdle()
	return nil
}

func (all grants) closeIdle() {
	for _, g := range all {
		g.transport.CloseIdleConnections()
	}
}

func (b *Broker) all() grants {
	if b == nil {
		return nil
	}
	return *b.grants.Load()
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
	return b.all().describe(b.nameOf(caller))
}

func (all grants) describe(caller string) (own []sandbox.Grant) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if g := all[name]; g.admits(caller) {
			hide := func(text string) string { return string(g.origin.hide([]byte(text))) }
			own = append(own, sandbox.Grant{
				Name: name, AllowInSessions: g.AllowInSessions, Routes: g.routeNames(),
				Description: hide(g.Description), Declarations: hide(g.Declarations),
			})
		}
	}
	return own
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
	return b.all().check(b.nameOf(caller), grants, inSession)
}

func (all grants) check(caller string, names []string, inSession bool) error {
	for _, name := range names {
		g := all[name]
		if g == nil || !g.admits(caller) {
			var own []string
			for _, g := range all.describe(caller) {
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
	runner := run.New(provider.Backend).Fresh(run.Caller{Name: caller, Broker: run.BrokerOf(b)})
	return sandbox.Sandbox{Runner: runner}
}
