// Package conformance is the test suite that every provider must pass. Call [Run] from a test of your own
// provider, and [RunDurable] to check that its sessions survive sleep and restarts. The suite sees a
// provider only through package sandbox.
package conformance

import (
	"slices"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

// Run tests a provider, in subtests of t. The provider must have the default limits and the cartpole
// simulator. The suite fills a sandbox's disk and runs endless loops in it. Run does not close the
// provider.
func Run(t *testing.T, provider *sandbox.Provider) {
	t.Helper()
	manager, err := sessions.NewManager(provider, sessions.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = manager.Close() })
	embedded(provider, manager).runAll(t)
	RunGrants(t, provider)
}

// RunGrants runs only the tests of [Run] that call an API from guest code. It starts an API and a server of
// its own on loopback.
func RunGrants(t *testing.T, provider *sandbox.Provider) {
	t.Helper()
	t.Run("grants", func(t *testing.T) { testGrants(t, provider) })
	t.Run("approvals", func(t *testing.T) { testApprovals(t, provider) })
	for _, c := range hostChecks {
		t.Run(c.name, func(t *testing.T) { c.run(&subject{T: t, environment: embedded(provider, nil)}) })
	}
}

// RunRemote is [Run] without [RunGrants], for a daemon that c is connected to. The daemon must have the
// default limits and the cartpole simulator.
func RunRemote(t *testing.T, c *client.Client) {
	t.Helper()
	env := &environment{
		desc:    must(c.Describe(t.Context())).Description,
		sandbox: c.Sandbox,
		source:  daemonSource{c},
	}
	env.runAll(t)
}

func (s *environment) runAll(t *testing.T) {
	s.shareSessions(t)
	for _, c := range slices.Concat(chooseSessionChecks(t, s.desc, 1), sessionlessChecks, trialChecks) {
		t.Run(c.name, func(t *testing.T) { c.run(&subject{T: t, environment: s}) })
	}
}

// A check is one subtest.
type check struct {
	name string
	run  func(*subject)
}

// chooseSessionChecks returns the checks that use a session: sessionChecks, and the cell cases that apply
// to the provider and have at least minCells cells.
func chooseSessionChecks(t *testing.T, desc sandbox.Description, minCells int) []check {
	all := slices.Clone(sessionChecks)
	for _, c := range cellCases(t, desc) {
		if len(c.Cells) >= minCells {
			all = append(all, check{c.Language + "/" + c.Name, c.run})
		}
	}
	return all
}

// An environment is what the checks run on: an embedded provider, or a daemon.
type environment struct {
	desc    sandbox.Description
	sandbox sandbox.Sandbox
	source  sessionSource
	// backend is nil for a daemon.
	backend sandbox.Backend
	// betweenCalls, if set, runs before each of a session's calls except the first. [RunDurable] uses it to put
	// the session to sleep, or to restart everything.
	betweenCalls func(*verifiedSession)
	// shared is nil if every cell case gets a session of its own.
	shared *sharedSession
}

// embedded returns the environment of a provider in this process. The manager may be nil if no check opens
// a session.
func embedded(provider *sandbox.Provider, manager *sessions.Manager) *environment {
	return &environment{
		desc:    provider.Describe(),
		sandbox: provider.Sandbox,
		backend: provider.Backend,
		source:  managerSource{manager},
	}
}
