package box

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// slack is how long a supervisor may take beyond the code's own time: to start an
// interpreter, interrupt it, and end what it left behind.
const slack = 30 * time.Second

// instance is one sandbox.
type instance struct {
	pool *Pool
	sandbox.StartOptions

	mu sync.Mutex // Keeps the pause timer out of a call.
	// conn is nil after a box was lost.
	conn   *conn
	paused bool
	idle   *time.Timer
	closed bool
	// files and handle are a session's.
	files  *files
	handle handle
}

func (in *instance) limits() *sandbox.Limits { return &in.pool.config.Limits }

func (in *instance) connect(ctx context.Context) (err error) {
	if in.conn, err = in.pool.take(ctx); err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return check.Canceled(ctx)
	}
	return refusal("starting a box", err)
}

func refusal(step string, err error) error {
	if errors.Is(err, ErrBusy) {
		return sandbox.Refuse(sandbox.ReasonCapacity, "%s: %w", step, err)
	}
	return sandbox.Refuse(sandbox.ReasonEnvironment, "%s: %w", step, err)
}

var errGone = sandbox.Refuse(sandbox.ReasonEnvironment, "%w: its box has ended, with its variables", sandbox.ErrSandboxGone)

// wake leaves a running box, or refuses. A session's box is never replaced in silence.
func (in *instance) wake(ctx context.Context) error {
	if in.closed {
		return sandbox.Refuse(sandbox.ReasonEnvironment, "the provider is closed")
	}
	if in.conn != nil && in.paused {
		if err := in.withSlack(in.conn.Resume); errors.Is(err, sandbox.ErrSandboxGone) {
			in.lose()
		} else if err != nil && !in.conn.dead() {
			return sandbox.Refuse(sandbox.ReasonEnvironment, "waking the box: %w", err)
		}
		in.paused = false
	}
	if in.conn != nil && in.conn.dead() {
		if in.handle.name != "" {
			in.letGo()
		} else {
			in.lose()
		}
	}
	switch {
	case in.conn != nil:
		return nil
	case in.Session:
		return errGone
	}
	return in.connect(ctx)
}

func (in *instance) withSlack(step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(in.pool.ctx, slack)
	defer cancel()
	return step(ctx)
}

func (in *instance) lose() {
	in.conn.destroy()
	in.conn = nil
}

// rest unlocks the instance, and pauses its box if nothing comes for a while.
func (in *instance) rest() {
	defer in.mu.Unlock()
	if !in.Session {
		return
	}
	if in.idle != nil {
		in.idle.Reset(in.pool.config.PauseAfter)
		return
	}
	in.idle = time.AfterFunc(in.pool.config.PauseAfter, func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		if in.conn != nil && !in.paused {
			in.paused = true // Even if the answer is lost, the box may have paused.
			_ = in.withSlack(in.conn.Pause)
		}
	})
}

func (in *instance) Exec(ctx context.Context, call sandbox.Call) (sandbox.Execution, error) {
	in.mu.Lock()
	defer in.rest()
	if err := in.wake(ctx); err != nil {
		return sandbox.Execution{}, err
	}
	c, request := in.conn, encodeCall(call)
	request.ID = c.nextID()
	trial := in.pool.newTrial(call.Request.Trial)
	if trial != nil {
		trial.encode(request)
	}

	patience, giveUp := context.WithTimeout(in.pool.ctx, call.Timeout+slack)
	defer giveUp()
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(slack, giveUp)
		// The request may not have been sent yet, and an interrupt that comes first is ignored.
		for c.out.Write(&protocol.Message{Kind: protocol.Interrupt, ID: request.ID}) == nil && patience.Err() == nil {
			time.Sleep(20 * time.Millisecond)
		}
	})()

	answer := &answer{call: call, limits: in.limits(), files: in.files, trial: trial, relay: newRelay(ctx, call.Host, c.out, request.ID)}
	last, err := c.ask(patience, request, answer.progress)
	answer.relay.Close()
	if err == nil {
		var done sandbox.Execution
		if done, err = answer.finish(last); !errors.Is(err, errOutOfTurn) {
			if err == nil {
				in.handle.calls++
			}
			return done, err
		}
	}
	defer in.lose()
	if c.Autopsy(patience).OutOfMemory {
		return trial.finish(sandbox.Execution{Outcome: sandbox.OutcomeOutOfMemory}), nil
	}
	return sandbox.Execution{}, err
}

// end reports whether the instance was still open, and takes its box, if it has one.
func (in *instance) end() (c *conn, wasOpen bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.idle != nil {
		in.idle.Stop()
	}
	c, wasOpen = in.conn, !in.closed
	in.conn, in.closed = nil, true
	return c, wasOpen
}

// Close returns at once. The box counts against the limit until it is gone.
func (in *instance) Close() error {
	if c, wasOpen := in.end(); wasOpen {
		go func() {
			defer in.pool.leave(in)
			if c != nil {
				c.destroy()
			}
		}()
	}
	return nil
}
