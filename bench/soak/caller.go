package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/wait"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// errExcused marks an act that neither passed nor failed: it was properly refused, or the engine's restart
// cut it off.
var errExcused = errors.New("excused")

// A caller does one act at a time. It has a token of its own, or else plays one end user after another.
type caller struct {
	*soak
	client *client.Client
	token  string
	random *rand.Rand

	// session is nil until an act needs one.
	session *client.Session
	// ledger tracks what the session should hold.
	ledger ledger
	// large is set once the session has been given a large value.
	large bool
	// lastUsed is when the session's last answered call was sent.
	lastUsed time.Time
}

// perform does an act, adds its result to the tally, and reports whether it passed.
func (c *caller) perform(ctx context.Context, a act) bool {
	bounded, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	err := a.do(c, bounded)
	switch {
	case ctx.Err() != nil:
		return false
	case bounded.Err() != nil:
		err = fmt.Errorf("it hung for %s", maxWait)
	}
	c.tally.note(a.name, err)
	if err != nil {
		wait.For(ctx, 100*time.Millisecond) // With the engine down, refusals come at once, and the caller would spin.
	}
	return err == nil
}

// call makes a call whose receipt, tier and chain the client checks. A refusal is wrapped in [errExcused]
// if it was for capacity, or came while the engine was down.
func (c *caller) call(ctx context.Context, runner sandbox.Runner, req sandbox.Request) (sandbox.Result, error) {
	req.MinimumIsolation = c.tier
	if req.Language == 0 {
		req.Language = sandbox.LanguageJavaScript
	}
	sent := time.Now()
	res, err := runner.Run(ctx, req)
	reason, _ := sandbox.NotDispatchedReason(err)
	switch {
	case reason == sandbox.ReasonCapacity:
		if ctx.Err() == nil {
			c.tally.noteRefusal(c.describeRefusal(err), time.Since(sent))
		}
	case reason == sandbox.ReasonEnvironment && c.engine.wasDownSince(sent):
		// No box can start while the engine is down.
	default:
		return res, err
	}
	return res, fmt.Errorf("%w: %w", errExcused, err)
}

// describeRefusal names the row of the tally that a refusal for capacity goes in.
func (c *caller) describeRefusal(err error) string {
	switch {
	case c.large:
		return "with a large value"
	case strings.Contains(err.Error(), "the call waited"):
		return "after the longest wait in the queue"
	}
	return "with no room to wait"
}

// expect checks the outcome of a call that was sent at the given time.
func (c *caller) expect(res *sandbox.Result, sent time.Time, outcomes ...sandbox.Outcome) error {
	if slices.Contains(outcomes, res.Outcome) {
		return nil
	}
	if res.Outcome == sandbox.OutcomeLost && c.engine.wasDownSince(sent) {
		return errExcused
	}
	return fmt.Errorf("the outcome is %s, not one of %s: %+v, %+v", res.Outcome, outcomes, res.Error, res.State)
}

// inSession runs req in the caller's session, which it opens if need be. The cell first increments the
// session's counters, and the result is checked against the ledger.
func (c *caller) inSession(ctx context.Context, req sandbox.Request) (res sandbox.Result, err error) {
	if c.session == nil {
		// The act may cancel ctx to interrupt its cell. If that cancelled the opening instead, it could leave a
		// session that no one knows of, so the opening has a context of its own.
		opening, cancel := context.WithTimeout(c.daemonCtx, maxWait)
		defer cancel()
		c.session, err = c.client.OpenSession(opening, client.SessionOptions{MinimumIsolation: c.tier, User: c.nextUser()})
		if err != nil {
			return res, fmt.Errorf("opening a session: %w", err)
		}
		c.ledger = ledger{}
	}
	req.Code = addToCounters + req.Code
	sent := time.Now()
	res, err = c.call(ctx, c.session, req)
	if err == nil {
		err = c.ledger.apply(&res, c.engine.wasDownSince(c.lastUsed))
		c.lastUsed = sent
	}
	if err != nil && !errors.Is(err, errExcused) {
		c.closeSession() // The ledger no longer knows what the session holds.
	}
	return res, err
}

func (c *caller) closeSession() {
	if c.session == nil {
		return
	}
	ctx, cancel := context.WithTimeout(c.daemonCtx, maxWait)
	defer cancel()
	err := c.session.Close(ctx)
	if c.daemonCtx.Err() == nil {
		c.tally.noteIfFailed("closing a session", err)
	}
	c.session = nil
	c.large = false
}

func (c *caller) renewSession(ctx context.Context) error {
	c.closeSession()
	return c.runSessionCell(ctx)
}
