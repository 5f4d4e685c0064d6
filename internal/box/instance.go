package box

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/dispatch"
	"github.com/plimsoll-sandbox/plimsoll/internal/frame"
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
	// unreported is set when a box was lost between calls, until a call has been told.
	unreported bool
}

func (in *instance) limits() *sandbox.Limits { return &in.pool.config.Settings.Limits }

func (in *instance) connect(ctx context.Context) (err error) {
	if in.conn, err = in.pool.take(ctx); err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return dispatch.GaveUp(ctx)
	}
	return sandbox.Refuse(sandbox.ReasonEnvironment, "starting a box: %w", err)
}

var errLost = sandbox.Refuse(sandbox.ReasonEnvironment,
	"this session's sandbox was lost, with its variables and files: the next call starts a new one")

// wake leaves a running box, or refuses. A loss is never passed over in silence: it is
// reported until it has refused one call.
func (in *instance) wake(ctx context.Context, isCall bool) error {
	if in.closed {
		return sandbox.Refuse(sandbox.ReasonEnvironment, "the provider is closed")
	}
	if in.conn != nil && in.paused {
		if err := in.withSlack(in.conn.Resume); err != nil && !in.conn.dead() {
			return sandbox.Refuse(sandbox.ReasonEnvironment, "waking the box: %w", err)
		}
		in.paused = false
	}
	if in.conn != nil && in.conn.dead() {
		in.lose()
		in.unreported = in.Session
	}
	if in.unreported {
		in.unreported = !isCall
		return errLost
	}
	if in.conn == nil {
		return in.connect(ctx)
	}
	return nil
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
	if err := in.wake(ctx, true); err != nil {
		return sandbox.Execution{}, err
	}
	c, request := in.conn, encodeCall(call)
	request.ID = c.nextID()

	patience, giveUp := context.WithTimeout(in.pool.ctx, call.Timeout+slack)
	defer giveUp()
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(slack, giveUp)
		// The request may not have been sent yet, and an interrupt that comes first is ignored.
		for c.out.Write(&frame.Message{Kind: frame.Interrupt, ID: request.ID}) == nil && patience.Err() == nil {
			time.Sleep(20 * time.Millisecond)
		}
	})()

	answer := &answer{call: call, limits: in.limits(), relay: newRelay(ctx, call.Host, c.out, request.ID)}
	last, err := c.ask(patience, request, answer.progress)
	answer.relay.Close()
	if err == nil {
		var done sandbox.Execution
		if done, err = answer.finish(last); !errors.Is(err, errOutOfTurn) {
			return done, err
		}
	}
	defer in.lose()
	if c.Autopsy(patience).OutOfMemory {
		return sandbox.Execution{Outcome: sandbox.OutcomeOutOfMemory}, nil
	}
	return sandbox.Execution{}, err
}

// query asks something that runs no code.
func (in *instance) query(ctx context.Context, request *frame.Message) (answer *frame.Message, _ error) {
	in.mu.Lock()
	defer in.rest()
	if err := in.wake(ctx, false); err != nil {
		return nil, err
	}
	err := in.withSlack(func(ctx context.Context) (err error) {
		answer, err = in.conn.ask(ctx, request, nil)
		return err
	})
	if err != nil {
		in.lose()
		in.unreported = true
		return nil, errLost
	}
	return answer, nil
}

// Close returns at once. The box counts against the limit until it is gone.
func (in *instance) Close() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
		return nil
	}
	if in.closed = true; in.idle != nil {
		in.idle.Stop()
	}
	c := in.conn
	in.conn = nil
	go func() {
		defer in.pool.leave(in)
		if c != nil {
			c.destroy()
		}
	}()
	return nil
}
