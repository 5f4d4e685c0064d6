package mcptool

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	// maxWaiting bounds the requests, and so the source and files, that one conversation holds.
	maxWaiting = 64
	// closeWait keeps a daemon that has gone from holding up the exit.
	closeWait = 5 * time.Second
)

// A conversation is one sandbox session, as a model uses it. The session opens at the first call.
type conversation struct {
	config  *Config
	caller  string
	life    context.Context
	endLife context.CancelFunc
	waiting atomic.Int32

	// turn guards the rest, and makes parallel first calls open one session.
	turn    chan struct{}
	session session
	history history
}

func newConversation(config *Config, caller string) *conversation {
	c := &conversation{config: config, caller: caller, turn: make(chan struct{}, 1)}
	c.life, c.endLife = context.WithCancel(context.Background())
	return c
}

// inTurn runs a task after those ahead of it. The task's context also ends with the conversation.
func (c *conversation) inTurn(ctx context.Context, task func(context.Context) error) error {
	defer c.waiting.Add(-1)
	if c.waiting.Add(1) > maxWaiting {
		return sandbox.Refuse(sandbox.ReasonCapacity, "%d calls of this conversation are already waiting", maxWaiting)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
		return task(ctx)
	case <-ctx.Done():
		return check.Canceled(ctx)
	}
}

// run gives a checked result, and what the model should be told beside it.
func (c *conversation) run(ctx context.Context, req sandbox.Request) (res sandbox.Result, notice string, _ error) {
	err := c.inTurn(ctx, func(ctx context.Context) (err error) {
		if res, err = c.runInSession(ctx, req); err == nil {
			notice = c.history.add(req.Code, &res, ctx.Err() == nil)
		}
		return err
	})
	return res, notice, err
}

func (c *conversation) runInSession(ctx context.Context, req sandbox.Request) (sandbox.Result, error) {
	if c.session != nil {
		res, err := c.session.Run(ctx, req)
		if _, nothingRan := sandbox.NotDispatchedReason(err); !nothingRan || !errors.Is(err, sandbox.ErrSessionNotFound) {
			return res, err
		}
		c.session = nil
		c.history.expire()
	}
	opened, err := c.config.Backend.open(ctx, c.caller, req.MinimumIsolation, req.Grants)
	if err != nil {
		if _, refused := sandbox.NotDispatchedReason(err); !refused {
			err = &sandbox.Refusal{Reason: sandbox.ReasonEnvironment, Err: err} // No code has been sent.
		}
		return sandbox.Result{}, err
	}
	c.session = opened
	return opened.Run(ctx, req)
}

// look lends the session for reading. If there is none, the error is [sandbox.ErrSessionNotFound].
func (c *conversation) look(ctx context.Context, read func(context.Context, session) error) error {
	return c.inTurn(ctx, func(ctx context.Context) error {
		if c.session == nil {
			return sandbox.ErrSessionNotFound
		}
		return read(ctx, c.session)
	})
}

// close keeps the turn for good, so that no late call opens another session.
func (c *conversation) close() {
	c.endLife()
	c.turn <- struct{}{}
	if c.session == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	if err := c.session.Close(ctx); err != nil && !errors.Is(err, sandbox.ErrSessionNotFound) {
		c.config.Logger.Warn("a session could not be closed, and is left to expire", "error", err)
	}
}
