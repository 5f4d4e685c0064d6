package mcptool

import (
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
	config    *Config
	user, key string
	// reachable reports whether a client can name the sandbox: by a handle that it was given, or by its own name.
	reachable atomic.Bool
	// waiting counts the requests that have the turn or wait for it.
	waiting atomic.Int32
	// holders and lastUsed belong to [conversations].
	holders  int
	lastUsed time.Time

	// turn is a lock that can be waited for with a context: sending takes it. It guards the fields
	// below, and so parallel first calls open only one session.
	turn    chan struct{}
	session session
	// opened is what the user might do when the session opened, without the credentials.
	opened client.Access
	// isNew is true while the key is known to have no session.
	isNew   bool
	history history
	// askedAt is when a call last ended with a question for the user.
	askedAt time.Time
}

func newConversation(config *Config, t target) *conversation {
	c := &conversation{config: config, user: t.user, key: t.key, isNew: t.minted, turn: make(chan struct{}, 1)}
	c.reachable.Store(!t.minted)
	return c
}

// inTurn runs a task after those ahead of it.
func (c *conversation) inTurn(ctx context.Context, task func() error) error {
	defer c.waiting.Add(-1)
	if c.waiting.Add(1) > maxWaiting {
		return sandbox.Refuse(sandbox.ReasonCapacity, "%d calls of this conversation are already waiting", maxWaiting)
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
		return task()
	case <-ctx.Done():
		return check.Canceled(ctx)
	}
}

// run makes a call. The notice tells the model of lost state, and of calls whose results it never got. If the cell
// is still paused, the client has to ask the user and call again.
func (c *conversation) run(ctx context.Context, call *toolCall) (cell client.Cell, notice string, _ error) {
	err := c.inTurn(ctx, func() (err error) {
		cell, err = c.runCell(ctx, call)
		if err != nil {
			return err
		}
		// A client that has cancelled its request ignores the answer.
		delivered := ctx.Err() == nil
		if delivered && call.target.handle != "" {
			c.reachable.Store(true)
		}
		if cell.Last().Outcome == sandbox.OutcomePaused {
			c.askedAt = time.Now()
			return nil
		}
		res := joinResults(cell)
		notice = joinNonEmpty(" ", c.history.add(call, &res, delivered), tooLargeNotice(cell))
		return nil
	})
	return cell, notice, err
}

// runCell begins a cell, or goes on with the one that the call has answers for. It needs the turn.
func (c *conversation) runCell(ctx context.Context, call *toolCall) (client.Cell, error) {
	access, err := c.config.access(ctx, c.user)
	if err == nil {
		call.Grants = access.Grants
		call.Credentials = access.Credentials
		err = c.join(ctx, call, access)
	}
	if call.retry != nil {
		if err != nil {
			return nil, afterPause(err)
		}
		return c.resumeRetried(ctx, call)
	}
	if err != nil {
		return nil, err
	}

	res, err := c.session.Run(ctx, call.Request)
	_, nothingRan := sandbox.NotDispatchedReason(err)
	switch {
	case nothingRan && errors.Is(err, sandbox.ErrSessionNotFound):
		c.session = nil
		c.history.expire()
		err = c.join(ctx, call, access)
	case nothingRan && errors.Is(err, sandbox.ErrPaused):
		err = c.cancelAbandoned(ctx, call)
	case err != nil:
		return nil, err
	default:
		return c.answerPauses(ctx, call, client.Cell{res})
	}
	// What stood in the way has been dealt with, so the call is made once more.
	if err == nil {
		res, err = c.session.Run(ctx, call.Request)
	}
	if err != nil {
		return nil, err
	}
	return c.answerPauses(ctx, call, client.Cell{res})
}

// join gives the conversation a session that can serve this access. Any error is a refusal.
func (c *conversation) join(ctx context.Context, call *toolCall, access client.Access) error {
	err := c.rejoin(ctx)
	if errors.Is(err, sandbox.ErrSessionNotFound) {
		if !call.target.mayCreate() || call.retry != nil {
			return sandbox.Refuse(sandbox.ReasonRequest, "%s", say("mcpUnknownHandle"))
		}
		err = c.create(ctx, call.MinimumIsolation, access)
	}
	if _, refused := sandbox.NotDispatchedReason(err); err != nil && !refused {
		return &sandbox.Refusal{Reason: sandbox.ReasonEnvironment, Err: err} // No code has been sent.
	}
	if err == nil && !sameAccess(c.opened, access) {
		return errAccessChanged
	}
	return err
}

// rejoin finds the session, unless the conversation has it. If there is none, the error is
// [sandbox.ErrSessionNotFound].
func (c *conversation) rejoin(ctx context.Context) error {
	if c.session != nil {
		return nil
	}
	if c.isNew {
		return sandbox.ErrSessionNotFound
	}
	found, info, err := c.config.Backend.find(ctx, c.user, c.key)
	if err != nil {
		return err
	}
	c.session = found
	c.opened = client.Access{Grants: info.Grants, Attributes: info.Attributes}
	return nil
}

func (c *conversation) create(ctx context.Context, floor sandbox.Isolation, access client.Access) error {
	c.isNew = false // Even a failed attempt may have made the session.
	opened, err := c.config.Backend.open(ctx, c.user, c.key, floor, access)
	if err != nil {
		return err
	}
	c.session = opened
	c.opened = client.Access{Grants: access.Grants, Attributes: access.Attributes}
	return nil
}

// withSession calls read in its turn. It makes no session: if there is none, the error is
// [sandbox.ErrSessionNotFound].
func (c *conversation) withSession(ctx context.Context, read func(session) error) error {
	return c.inTurn(ctx, func() error {
		if err := c.rejoin(ctx); err != nil {
			return err
		}
		return read(c.session)
	})
}

// deleteSession deletes the session, if there is one. No request may be using the conversation.
func (c *conversation) deleteSession() {
	if c.session == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	if err := c.session.Close(ctx); err != nil && !errors.Is(err, sandbox.ErrSessionNotFound) {
		c.config.Logger.Warn("a session could not be closed, and is left to expire", "error", err)
	}
}
