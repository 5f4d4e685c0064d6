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

// errExcused marks an act that was properly refused, or cut off by the engine's restart.
var errExcused = errors.New("excused")

// A caller does one act at a time, under its own token.
type caller struct {
	*soak
	client *client.Client
	token  string
	random *rand.Rand

	// session is nil until an act needs one.
	session *client.Session
	ledger  ledger
	// lastUsed is when the session's last answered call was sent.
	lastUsed time.Time
}

// perform reports whether the act was seen through.
func (c *caller) perform(ctx context.Context, a act) bool {
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := a.do(c, bounded)
	switch {
	case ctx.Err() != nil:
		return false
	case bounded.Err() != nil:
		err = fmt.Errorf("it hung for %s", patience)
	}
	c.tally.note(a.name, err)
	if err != nil {
		wait.For(ctx, 100*time.Millisecond) // With the engine down, refusals come at once.
	}
	return err == nil
}

// call makes a call whose receipt, tier and chain the client checks.
func (c *caller) call(ctx context.Context, runner sandbox.Runner, req sandbox.Request) (sandbox.Result, error) {
	req.MinimumIsolation = c.tier
	if req.Language == 0 {
		req.Language = sandbox.LanguageJavaScript
	}
	sent := time.Now()
	res, err := runner.Run(ctx, req)
	switch reason, _ := sandbox.NotDispatchedReason(err); {
	case reason == sandbox.ReasonCapacity:
		if ctx.Err() == nil {
			c.tally.refused(time.Since(sent), strings.Contains(err.Error(), "no turn came"))
		}
	case reason == sandbox.ReasonEnvironment && c.engine.wasDownSince(sent):
	default:
		return res, err
	}
	return res, fmt.Errorf("%w: %w", errExcused, err)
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

// inSession runs a cell that first adds to the counters, and holds its answer to the ledger.
func (c *caller) inSession(ctx context.Context, req sandbox.Request) (res sandbox.Result, err error) {
	if c.session == nil {
		// A cancel is aimed at the cell. Here it would leave a session that no one knows of.
		opening, cancel := context.WithTimeout(c.alive, patience)
		defer cancel()
		if c.session, err = c.client.OpenSession(opening, client.SessionOptions{MinimumIsolation: c.tier}); err != nil {
			return res, fmt.Errorf("opening a session: %w", err)
		}
		c.ledger = ledger{}
	}
	req.Code = addToCounters + req.Code
	sent := time.Now()
	if res, err = c.call(ctx, c.session, req); err == nil {
		err = c.ledger.enter(&res, c.engine.wasDownSince(c.lastUsed))
		c.lastUsed = sent
	}
	if err != nil && !errors.Is(err, errExcused) {
		c.closeSession() // What it holds is no longer known.
	}
	return res, err
}

func (c *caller) closeSession() {
	if c.session == nil {
		return
	}
	ctx, cancel := context.WithTimeout(c.alive, patience)
	defer cancel()
	if err := c.session.Close(ctx); c.alive.Err() == nil {
		c.tally.fail("closing a session", err)
	}
	c.session = nil
}

func (c *caller) renewSession(ctx context.Context) error {
	c.closeSession()
	return c.count(ctx)
}
