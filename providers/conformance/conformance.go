// Package conformance is the suite that every provider passes. It sees a provider
// only through package sandbox.
package conformance

import (
	"context"
	"slices"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

// Run tests a provider that has the default limits.
func Run(t *testing.T, provider *sandbox.Provider) {
	t.Helper()
	manager, err := sessions.NewManager(provider, sessions.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = manager.Close() })
	local(provider, manager).runAll(t)
	RunGrants(t, provider)
}

// RunGrants is the part of [Run] that tests the broker, with an API and a daemon of its own.
func RunGrants(t *testing.T, provider *sandbox.Provider) {
	t.Helper()
	t.Run("grants", func(t *testing.T) { testGrants(t, provider) })
	for _, c := range hostChecks {
		t.Run(c.name, func(t *testing.T) { c.run(&subject{T: t, stage: local(provider, nil)}) })
	}
}

// RunRemote is the rest of [Run], for a daemon that has the default limits.
func RunRemote(t *testing.T, c *client.Client) {
	t.Helper()
	(&stage{desc: must(c.Describe(t.Context())).Description, sandbox: c.Sandbox, keeper: daemonKeeper{c}}).runAll(t)
}

func (s *stage) runAll(t *testing.T) {
	s.shareSessions(t)
	for _, c := range slices.Concat(chooseChecks(t, s.desc, 1), sessionless, trialChecks) {
		t.Run(c.name, func(t *testing.T) { c.run(&subject{T: t, stage: s}) })
	}
}

type check struct {
	name string
	run  func(*subject)
}

// chooseChecks returns those that use a session, without the cases that have fewer than minCells.
func chooseChecks(t *testing.T, desc sandbox.Description, minCells int) []check {
	all := slices.Clone(checks)
	for _, c := range cellCases(t, desc) {
		if len(c.Cells) >= minCells {
			all = append(all, check{c.Language + "/" + c.Name, c.run})
		}
	}
	return all
}

// stage is what the checks run on.
type stage struct {
	desc    sandbox.Description
	sandbox sandbox.Sandbox
	keeper  keeper
	// backend is nil for a daemon.
	backend sandbox.Backend
	// between, if set, comes before each of a session's calls but the first.
	between func(*conversation)
	// shared is nil if every cell case gets a session of its own.
	shared *sharedSession
}

func local(provider *sandbox.Provider, manager *sessions.Manager) *stage {
	return &stage{desc: provider.Describe(), sandbox: provider.Sandbox, backend: provider.Backend, keeper: managerKeeper{manager}}
}

// subject is a provider under one test.
type subject struct {
	*testing.T
	*stage
}

// conversation is a session whose every answer is verified.
type conversation struct {
	*subject
	session session
	chain   record.Chain
}

func (s *subject) open() *conversation {
	s.Helper()
	return s.converse(must(s.keeper.open(s.Context())))
}

func (s *subject) converse(session session) *conversation {
	c := &conversation{subject: s, session: session, chain: record.NewChain(session.ID())}
	s.Cleanup(c.close)
	return c
}

func (c *conversation) close() {
	if session, err := c.keeper.find(context.Background(), c.session); err == nil {
		must(0, session.Close(context.Background()))
	}
}

func (c *conversation) fork() *conversation {
	forked, origin, err := c.keeper.fork(c.Context(), c.session)
	child := c.converse(must(forked, err))
	child.chain.Origin = origin
	return child
}

func js(code string) sandbox.Request {
	return sandbox.Request{Language: sandbox.LanguageJavaScript, Code: code}
}

func (s *subject) verified(ctx context.Context, runner sandbox.Runner, req sandbox.Request, sessionID string) sandbox.Result {
	s.Helper()
	res, err := runner.Run(ctx, req)
	if err == nil {
		req.ID = res.RequestID
		err = record.Verify(&req, &res, sessionID)
	}
	if err != nil {
		s.Fatalf("%.80s: %v", req.Code, err)
	}
	return res
}

func (s *subject) fresh(req sandbox.Request) sandbox.Result {
	s.Helper()
	return s.verified(s.Context(), s.sandbox, req, "")
}

func (c *conversation) run(req sandbox.Request) sandbox.Result {
	c.Helper()
	return c.runUntil(c.Context(), req)
}

func (c *conversation) runUntil(ctx context.Context, req sandbox.Request) sandbox.Result {
	c.Helper()
	if c.between != nil && c.chain.Sequence > 0 {
		c.between(c)
	}
	c.session = must(c.keeper.find(ctx, c.session))
	res := c.verified(ctx, c.session, req, c.session.ID())
	if err := c.chain.Append(res.Record); err != nil {
		c.Fatal(err)
	}
	return res
}

func want[T comparable](s testing.TB, what string, got, wanted T) {
	s.Helper()
	if got != wanted {
		s.Errorf("%s: got %.500v, want %.500v", what, any(got), any(wanted))
	}
}

func (s *subject) wantValue(res sandbox.Result, value string) {
	s.Helper()
	if res.Outcome != sandbox.OutcomeOK || res.Value != value {
		s.Errorf("got %s with %q and %+v, want the value %q", res.Outcome, res.Value, res.Error, value)
	}
}
