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
	all       *conversations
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
	isNew bool
	// hasRejoined is true from when the session is found until history has caught up with it.
	hasRejoined bool
	history     history
	// askedAt is when a call last ended with a question for the user.
	askedAt time.Time
}

func newConversation(all *conversations, t target) *conversation {
	c := &conversation{config: all.config, all: all, user: t.user, key: t.key, isNew: t.minted, turn: make(chan struct{}, 1)}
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

// An answer is what came of a call.
type answer struct {
	cell client.Cell
	// result joins the cell's results, and shown has its displays. If the cell is still paused, neither is set: the
	// client has to ask the user and call again.
	result sandbox.Result
	shown  displays
	// notice tells the model of lost state, and of calls whose results it never got.
	notice string
}

// run makes a call.
func (c *conversation) run(ctx context.Context, call *toolCall) (a answer, _ error) {
	err := c.inTurn(ctx, func() (err error) {
		a.cell, err = c.runCell(ctx, call)
		if err != nil {
			return err
		}
		c.recall(ctx, a.cell[0].Record.Sequence-1)
		isPaused := a.cell.Last().Outcome == sandbox.OutcomePaused
		if !isPaused {
			a.result = withLanguageHint(joinResults(a.cell), call)
			a.shown = groupDisplays(ctx, a.result.Displays, c.user)
		}
		// A client that has cancelled its request ignores the answer. Scaling takes time, so this comes after it.
		delivered := ctx.Err() == nil
		if delivered && call.target.handle != "" {
			c.reachable.Store(true)
		}
		if isPaused {
			c.askedAt = time.Now()
		} else {
			a.notice = c.history.add(call, a.cell, &a.result, delivered)
		}
		return nil
	})
	return a, err
}

// recall learns from the call at a place in the chain what an earlier process knew, if the conversation has just
// rejoined its session. A call that was cut off is one whose client had gone.
func (c *conversation) recall(ctx context.Context, sequence uint64) {
	hasRejoined := c.hasRejoined
	c.hasRejoined = false
	if !hasRejoined || sequence == 0 {
		return
	}
	req, cell, err := c.cellUpTo(ctx, sequence)
	if err != nil {
		return // The state flags are true all the same.
	}
	c.history.hadResults = true
	if req.Code != "" {
		*c.history.used(req.Language) = true
	}
	if outcome := cell.Last().Outcome; outcome == sandbox.OutcomeInterrupted || outcome == sandbox.OutcomeLost {
		c.history.addUnseen(req.Code, cell)
	}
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
		// Nothing tells a conversation's first call from one whose sandbox has expired.
		c.history.mayHaveExpired = call.target.named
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
	c.hasRejoined = true
	c.opened = client.Access{Grants: info.Grants, Attributes: info.Attributes}
	return nil
}

func (c *conversation) create(ctx context.Context, floor sandbox.Isolation, access client.Access) error {
	c.isNew = false // Even a failed attempt may have made the session.
	opened, err := c.config.Backend.open(ctx, c.user, c.key, floor, access)
	refusal, refused := errors.AsType[*sandbox.Refusal](err)
	isQuotaFull := refused && refusal.Reason == sandbox.ReasonCapacity && refusal.RetryAfter == 0
	if isQuotaFull && c.all.expireOldest(ctx, c.user) {
		opened, err = c.config.Backend.open(ctx, c.user, c.key, floor, access)
	}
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
