package conformance

import (
	"context"
	"slices"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file has what the checks are written with: ways to run code, and assertions.

// A subject is what a check is given: its own test, and the environment to test.
type subject struct {
	*testing.T
	*environment
}

// open opens a session that is closed when the test ends.
func (s *subject) open() *verifiedSession {
	s.Helper()
	return s.track(must(s.source.open(s.Context())))
}

// track starts to verify a new session, and closes it when the test ends.
func (s *subject) track(session session) *verifiedSession {
	c := &verifiedSession{subject: s, session: session, chain: record.NewChain(session.ID())}
	s.Cleanup(c.close)
	return c
}

// fresh runs req in a fresh sandbox.
func (s *subject) fresh(req sandbox.Request) sandbox.Result {
	s.Helper()
	return s.runVerified(s.Context(), s.sandbox, req, "")
}

// runVerified ends the test unless req gives a result whose record is valid. For a fresh run, sessionID is
// empty.
func (s *subject) runVerified(ctx context.Context, runner sandbox.Runner, req sandbox.Request, sessionID string) sandbox.Result {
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

// A verifiedSession checks the record of each result, and that the records form a chain.
type verifiedSession struct {
	*subject
	session session
	chain   record.Chain
}

func (c *verifiedSession) run(req sandbox.Request) sandbox.Result {
	c.Helper()
	return c.runContext(c.Context(), req)
}

func (c *verifiedSession) runContext(ctx context.Context, req sandbox.Request) sandbox.Result {
	c.Helper()
	if c.betweenCalls != nil && c.chain.Sequence > 0 {
		c.betweenCalls(c)
	}
	// A restart makes the old handle useless, so the session is looked up for every call.
	c.session = must(c.source.find(ctx, c.session))
	res := c.runVerified(ctx, c.session, req, c.session.ID())
	if err := c.chain.Append(res.Record); err != nil {
		c.Fatal(err)
	}
	return res
}

func (c *verifiedSession) fork() *verifiedSession {
	forked, origin, err := c.source.fork(c.Context(), c.session)
	child := c.track(must(forked, err))
	child.chain.Origin = origin
	return child
}

// close does nothing if the session is closed already.
func (c *verifiedSession) close() {
	if session, err := c.source.find(context.Background(), c.session); err == nil {
		must(0, session.Close(context.Background()))
	}
}

func js(code string) sandbox.Request {
	return sandbox.Request{Language: sandbox.LanguageJavaScript, Code: code}
}

// want reports an error, and lets the test go on, if got is not what was wanted.
func want[T comparable](s testing.TB, what string, got, wanted T) {
	s.Helper()
	if got != wanted {
		s.Errorf("%s: got %.500v, want %.500v", what, any(got), any(wanted))
	}
}

// wantValue checks that a cell succeeded with this value.
func (s *subject) wantValue(res sandbox.Result, value string) {
	s.Helper()
	if res.Outcome != sandbox.OutcomeOK || res.Value != value {
		s.Errorf("got %s with %q and %+v, want the value %q", res.Outcome, res.Value, res.Error, value)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// wantRefusal checks that req is refused for one of the reasons.
func (s *subject) wantRefusal(what string, runner sandbox.Runner, req sandbox.Request, reasons ...sandbox.Reason) {
	s.Helper()
	_, err := runner.Run(s.Context(), req)
	if reason, _ := sandbox.NotDispatchedReason(err); !slices.Contains(reasons, reason) {
		s.Errorf("%s: got %v, want a refusal for %v", what, err, reasons)
	}
}
