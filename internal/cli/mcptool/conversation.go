package mcptool

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	// maxWaiting bounds a conversation's queue, and so the memory that its requests' source and files take.
	maxWaiting = 64
	// closeWait bounds the deletion of a session, so that an unreachable daemon does not delay the exit.
	closeWait = 5 * time.Second
)

// A conversation is one sandbox session, as a model uses it. The session opens at the first call.
type conversation struct {
	config *Config
	caller string
	// ctx ends with the conversation, and that interrupts its calls.
	ctx    context.Context
	cancel context.CancelFunc
	// waiting counts the requests that have the turn or wait for it.
	waiting atomic.Int32

	// turn is a lock that can be waited for with a context: sending takes it. It guards the fields
	// below, and so parallel first calls open only one session.
	turn    chan struct{}
	session session
	// opened is what the user might do when the session opened, without the credentials.
	opened  client.Access
	history history
}

func newConversation(config *Config, caller string) *conversation {
	c := &conversation{config: config, caller: caller, turn: make(chan struct{}, 1)}
	c.ctx, c.cancel = context.WithCancel(context.Background())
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
	stop := context.AfterFunc(c.ctx, cancel)
	defer stop()
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
		return task(ctx)
	case <-ctx.Done():
		return check.Canceled(ctx)
	}
}

// run makes a call. The notice tells the model of lost state, and of calls whose results it never got.
func (c *conversation) run(ctx context.Context, req toolCall) (res sandbox.Result, notice string, _ error) {
	err := c.inTurn(ctx, func(ctx context.Context) (err error) {
		res, err = c.runInSession(ctx, req.Request)
		if err != nil {
			return err
		}
		// A client that has cancelled its request ignores the answer.
		delivered := ctx.Err() == nil
		notice = c.history.add(&req, &res, delivered)
		return nil
	})
	return withLanguageHint(res, &req), notice, err
}

// runInSession opens a session if there is none, or if the last one has expired. It needs the turn.
func (c *conversation) runInSession(ctx context.Context, req sandbox.Request) (sandbox.Result, error) {
	user := cmp.Or(c.caller, c.config.User)
	access, err := c.config.access(ctx, user)
	if err != nil {
		return sandbox.Result{}, err
	}
	req.Grants = access.Grants
	req.Credentials = access.Credentials
	if c.session != nil {
		if !sameAccess(c.opened, access) {
			return sandbox.Result{}, errAccessChanged
		}
		res, err := c.session.Run(ctx, req)
		_, nothingRan := sandbox.NotDispatchedReason(err)
		expired := nothingRan && errors.Is(err, sandbox.ErrSessionNotFound)
		if !expired {
			return res, err
		}
		c.session = nil
		c.history.expire()
	}
	opened, err := c.config.Backend.open(ctx, user, req.MinimumIsolation, access)
	if err != nil {
		if _, refused := sandbox.NotDispatchedReason(err); !refused {
			err = &sandbox.Refusal{Reason: sandbox.ReasonEnvironment, Err: err} // No code has been sent.
		}
		return sandbox.Result{}, err
	}
	c.session = opened
	c.opened = client.Access{Grants: access.Grants, Attributes: access.Attributes}
	return opened.Run(ctx, req)
}

// withSession calls read in its turn. It opens no session: if there is none, the error is
// [sandbox.ErrSessionNotFound].
func (c *conversation) withSession(ctx context.Context, read func(context.Context, session) error) error {
	return c.inTurn(ctx, func(ctx context.Context) error {
		if c.session == nil {
			return sandbox.ErrSessionNotFound
		}
		return read(ctx, c.session)
	})
}

// close interrupts the running call and deletes the session. It never gives the turn back, so that
// no late call opens another session.
func (c *conversation) close() {
	c.cancel()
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
