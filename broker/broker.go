// Package broker lets code in a sandbox call an API without holding its credential, its address or a network.
// An operator defines grants, a request names the ones that it needs, and the broker checks each call against
// their routes before it adds the credential.
//
// A program that embeds a provider makes a [Broker] with [New] or [Load], and runs code through
// [Broker.Sandbox]. docs/grants.md describes the grants file and what the code sees.
package broker

import (
	"cmp"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/run"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Config holds a [Broker]'s settings.
type Config struct {
	// Grants has each grant under its name. Their slices and maps must not be changed afterwards.
	Grants map[string]Grant
	// Caller, if set, replaces every caller's name, both when a grant's Callers are checked and when a
	// credential is minted. It is for a program that holds grants in its own name, on behalf of several owners
	// of sessions. All of them then have the same grants.
	Caller string
	// Logger is told when a credential cannot be minted or is echoed. It never gets a
	// credential or an address. The default discards.
	Logger *slog.Logger
	// SpoolBytes bounds the files that are on their way to or from an API, which wait in [os.TempDir]. One
	// end user can have an eighth of it, or one sandbox's disk if that is more. The default is 4 GiB.
	SpoolBytes int64
}

// A Broker holds grants and the connections to their APIs. It is safe for concurrent use.
// A nil Broker has no grants.
type Broker struct {
	grants atomic.Pointer[grants]
	caller string
	logger *slog.Logger
	room   spoolRoom
}

// grants has the checked grants by name. The map is never changed, only replaced, so it is read without a
// lock.
type grants map[string]*grant

// A grant is a [Grant] that has been checked, with its defaults filled in.
type grant struct {
	Grant
	name string
	// base is BaseURL without a trailing slash.
	base   string
	origin origin
	// routes are in order of precedence, so the first that fits a call is the one.
	routes []*route
	// requestHeaders and responseHeaders are those that the code may send and see, in lower case.
	requestHeaders  []string
	responseHeaders []string
	transport       *http.Transport
}

// New returns a broker for config.Grants. It fails if a grant is invalid or its secret cannot be read. It
// makes no connection.
func New(config Config) (*Broker, error) {
	b := &Broker{caller: config.Caller, logger: cmp.Or(config.Logger, slog.New(slog.DiscardHandler))}
	b.room.limit = cmp.Or(config.SpoolBytes, defaultSpoolBytes)
	b.room.byUser = map[admit.Share]int64{}
	if err := b.Replace(config.Grants); err != nil {
		return nil, err
	}
	return b, nil
}

// Replace puts other grants in force. If any is bad, it changes nothing. A run that has already begun keeps
// the grants that it began with.
func (b *Broker) Replace(configs map[string]Grant) error {
	checked := grants{}
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		g, err := newGrant(name, configs[name])
		if err != nil {
			return atField(err, "grants", name)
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
			return nil, atField(err, "credential")
		}
	}
	base, _ := parseURL(config.BaseURL) // The URL and the routes were checked above.
	g := &grant{
		Grant:           config,
		name:            name,
		origin:          newOrigin(base),
		transport:       newTransport(config.RootCAs),
		requestHeaders:  lowerCased(requestHeaders, config.RequestHeaders),
		responseHeaders: lowerCased(responseHeaders, config.ResponseHeaders),
	}
	g.base = base.Scheme + "://" + base.Host + g.origin.basePath
	g.Limits = g.Limits.withDefaults()
	g.Credential.Minter = withTokenCache(g.Credential.Minter)
	for _, r := range config.Routes {
		compiled, _ := r.compile()
		g.routes = append(g.routes, compiled)
	}
	slices.SortStableFunc(g.routes, byPrecedence)
	return g, nil
}

func lowerCased(usual, more []string) []string {
	all := slices.Concat(usual, more)
	for i := range all {
		all[i] = strings.ToLower(all[i])
	}
	return all
}

// Close closes the idle connections to the APIs. It does not end a run, and its error is always nil.
func (b *Broker) Close() error {
	b.current().closeIdle()
	return nil
}

func (all grants) closeIdle() {
	for _, g := range all {
		g.transport.CloseIdleConnections()
	}
}

// current returns the grants in force.
func (b *Broker) current() grants {
	if b == nil {
		return nil
	}
	return *b.grants.Load()
}

// effectiveCaller applies [Config.Caller].
func (b *Broker) effectiveCaller(caller string) string {
	if b == nil {
		return caller
	}
	return cmp.Or(b.caller, caller)
}

func (g *grant) admits(caller string) bool {
	return slices.Contains(g.Callers, caller) || slices.Contains(g.Callers, "*")
}

// Describe returns the grants that a caller may use, sorted by name, with the API's address taken out of their
// texts.
func (b *Broker) Describe(caller string) []sandbox.Grant {
	return b.current().describe(b.effectiveCaller(caller))
}

func (all grants) describe(caller string) (own []sandbox.Grant) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		g := all[name]
		if !g.admits(caller) {
			continue
		}
		description := g.Description
		if bound := g.Bind.describe(); bound != "" {
			description = strings.TrimSpace(strings.TrimSpace(description) + "\n" + bound)
		}
		own = append(own, sandbox.Grant{
			Name:                  name,
			Approvals:             slices.ContainsFunc(g.Routes, func(r Route) bool { return r.Approval }),
			CredentialFromRequest: g.Credential.fromRequest(),
			AllowInSessions:       g.AllowInSessions,
			Routes:                g.routeNames(),
			Description:           string(g.origin.hide([]byte(description))),
			Declarations:          string(g.origin.hide([]byte(g.Declarations))),
		})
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

// Check returns a refusal unless the caller may use all of these grants. The refusal does not tell another
// caller's grant from one that does not exist.
func (b *Broker) Check(caller string, grants []string, inSession bool) error {
	return b.current().check(b.effectiveCaller(caller), grants, inSession)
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

// CheckUse is [Broker.Check], and also refuses a use that lacks a value which one of its grants binds or a
// credential which one takes, or that has a credential which none takes.
func (b *Broker) CheckUse(use Use) error {
	use.Caller = b.effectiveCaller(use.Caller)
	_, err := b.current().bind(&use)
	return err
}

// bind checks a use, and returns the bound values for each of its Grants.
func (all grants) bind(use *Use) ([]binding, error) {
	if err := all.check(use.Caller, use.Grants, use.InSession); err != nil {
		return nil, err
	}
	bindings := make([]binding, len(use.Grants))
	for i, name := range use.Grants {
		g := all[name]
		_, given := use.Credentials[name]
		if g.Credential.fromRequest() && !given {
			return nil, sandbox.Refuse(sandbox.ReasonPermission, "the grant %q takes its credential from the request, and the request's credentials have none for it", name)
		}
		// To ignore it would be to act as the operator, for a caller who meant to act as the user.
		if !g.Credential.fromRequest() && given {
			return nil, sandbox.Refuse(sandbox.ReasonPermission, "the request has a credential for the grant %q, which takes none: it would need from_request", name)
		}
		var err error
		bindings[i], err = g.Bind.resolve(name, use)
		if err != nil {
			return nil, err
		}
	}
	return bindings, nil
}

// Sandbox returns a sandbox for a program that embeds a provider. It runs each call in a fresh sandbox of that
// provider, and a request may name any grant that the caller may use.
func (b *Broker) Sandbox(provider *sandbox.Provider, caller string) sandbox.Sandbox {
	runner := run.New(provider.Backend).Fresh(run.Caller{Name: caller, Broker: run.BrokerOf(b)})
	return sandbox.Sandbox{Runner: runner}
}
