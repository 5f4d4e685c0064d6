package box

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// slack is how long a supervisor may take beyond the code's own time: to start an interpreter,
// interrupt it, and end the processes that it left. It is also the time limit of each request that runs
// no code.
const slack = 30 * time.Second

// An instance is a [sandbox.Instance] that runs in a box.
type instance struct {
	pool *Pool
	sandbox.StartOptions
	// chunks is nil unless the session's large files are kept as chunks.
	chunks savedfile.Chunks
	// checkpoints is nil unless the box is a session's, and can be checkpointed.
	checkpoints *checkpoints

	// mu guards the fields below. It is held for the whole of a call, so the idle timer cannot pause a box
	// that is in use.
	mu sync.Mutex
	// conn is nil after a box was lost.
	conn   *conn
	paused bool
	idle   *time.Timer
	closed bool
	// files and handle are set only for a session, or for a box that starts from saved parts.
	files  *files
	handle handle
	// attached is set if the box is one that was kept earlier.
	attached bool
	// evicted is set once the pool has destroyed the box to make room.
	evicted bool

	// occupancy is guarded by the pool's lock.
	occupancy
}

func (in *instance) limits() *sandbox.Limits { return &in.pool.config.Limits }

// connect gives the instance a new box from the pool. Any error is a refusal.
func (in *instance) connect(ctx context.Context) (err error) {
	in.conn, err = in.pool.take(ctx)
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return check.Canceled(ctx)
	}
	return refusal("starting a box", err)
}

// refusal turns a provider's error into a refusal.
func refusal(step string, err error) error {
	if _, refused := sandbox.NotDispatchedReason(err); refused {
		return err
	}
	if errors.Is(err, ErrBusy) {
		return admit.Busy("%s: %w", step, err)
	}
	return sandbox.Refuse(sandbox.ReasonEnvironment, "%s: %w", step, err)
}

var errGone = sandbox.Refuse(sandbox.ReasonEnvironment, "%w: its box has ended, with its variables", sandbox.ErrSandboxGone)

// ensureRunning leaves the instance with a running box, or refuses. It replaces the lost box of a fresh
// run, but never a session's, whose caller must learn that the variables are gone.
func (in *instance) ensureRunning(ctx context.Context) error {
	if in.closed {
		return sandbox.Refuse(sandbox.ReasonEnvironment, "the provider is closed")
	}
	if in.conn != nil && in.paused {
		err := in.withSlack(in.conn.Resume)
		if errors.Is(err, sandbox.ErrSandboxGone) {
			in.destroyBox()
		} else if err != nil && !in.conn.dead() {
			return sandbox.Refuse(sandbox.ReasonEnvironment, "waking the box: %w", err)
		}
		in.paused = false
	}
	if in.conn != nil && in.conn.dead() {
		if in.handle.name != "" {
			in.detachBox()
		} else {
			in.destroyBox()
		}
	}
	switch {
	case in.conn != nil:
		return nil
	case in.Session:
		return errGone
	}
	ctx, cancel := in.pool.untilClosed(ctx)
	defer cancel()
	return in.connect(ctx)
}

// withSlack runs a step that no caller can cancel. Its context ends after slack, or when the pool
// closes.
func (in *instance) withSlack(step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(in.pool.ctx, slack)
	defer cancel()
	return step(ctx)
}

func (in *instance) destroyBox() {
	in.conn.destroy()
	in.conn = nil
}

// unlockAndIdle ends a request. It pauses a session's box if no other request comes within PauseAfter.
func (in *instance) unlockAndIdle() {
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

// Exec runs one call. The end of ctx interrupts the code, and Exec still waits for the result.
func (in *instance) Exec(ctx context.Context, call sandbox.Call) (sandbox.Execution, error) {
	if err := in.occupy(ctx); err != nil {
		return sandbox.Execution{}, err
	}
	done, err := in.exec(ctx, call)
	if err != nil {
		in.vacate()
	} else {
		in.vacateSoon() // Save is expected next.
	}
	return done, err
}

func (in *instance) exec(ctx context.Context, call sandbox.Call) (sandbox.Execution, error) {
	in.mu.Lock()
	defer in.unlockAndIdle()
	if err := in.ensureRunning(ctx); err != nil {
		return sandbox.Execution{}, err
	}
	in.noteChange()
	in.checkpoints.tellOfLoss(call)
	if language := call.Request.Language; language != 0 && language != sandbox.LanguagePython {
		in.pool.lastNodeCell.Store(time.Now().Unix())
	}
	if upload := call.Request.Upload; upload != nil {
		if err := in.sendUpload(ctx, upload.Path); err != nil {
			return sandbox.Execution{}, err
		}
	}
	c := in.conn
	request := encodeCall(call)
	request.ID = c.nextID()
	request.ReportWaiting = admit.TicketOf(ctx) != nil
	trial := in.pool.newTrial(call.Request.Trial)
	if trial != nil {
		trial.encode(request)
	}

	// The supervisor enforces the call's timeout. This longer one is for a supervisor that does not answer.
	waitCtx, giveUp := context.WithTimeout(in.pool.ctx, call.Timeout+slack)
	defer giveUp()
	cancelInterrupt := context.AfterFunc(ctx, func() {
		time.AfterFunc(slack, giveUp)
		// The interrupt is repeated, because the supervisor ignores one that arrives before its request.
		for c.out.Write(&protocol.Message{Kind: protocol.Interrupt, ID: request.ID}) == nil && waitCtx.Err() == nil {
			time.Sleep(20 * time.Millisecond)
		}
	})
	defer cancelInterrupt()

	frames := &collector{
		ctx:    admit.WithTicket(waitCtx, admit.TicketOf(ctx)),
		call:   call,
		limits: in.limits(),
		files:  in.files,
		trial:  trial,
		api:    newAPICalls(ctx, call, c.out, request.ID),
	}
	last, err := c.roundTrip(waitCtx, request, frames.add)
	frames.api.Close()
	if err == nil {
		_ = frames.reserve(last) // Its texts are bounded, so they are kept even if no room comes.
		var done sandbox.Execution
		done, err = frames.finish(last)
		if err == nil {
			in.handle.calls++
		}
		if b, ok := c.Box.(Checkpointer); ok {
			_, done.Digest = b.Origin()
		}
		if !errors.Is(err, errProtocol) {
			return done, err
		}
	}

	// The box has ended, or can no longer be trusted.
	defer in.destroyBox()
	if c.ExitStatus(waitCtx).OutOfMemory {
		return trial.finish(sandbox.Execution{Outcome: sandbox.OutcomeOutOfMemory}), nil
	}
	return sandbox.Execution{}, err
}

// end marks the instance as closed, and passes its box, if it has one, to the caller.
func (in *instance) end() (c *conn, wasOpen bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.idle != nil {
		in.idle.Stop()
	}
	in.noteChange()
	c = in.conn
	wasOpen = !in.closed
	in.conn = nil
	in.closed = true
	return c, wasOpen
}

// Close destroys the box in the background. The box counts against MaxBoxes until it is gone.
func (in *instance) Close() error {
	if c, wasOpen := in.end(); wasOpen {
		in.pool.markLeaving(in)
		go func() {
			defer in.pool.forget(in)
			if c != nil {
				c.destroy()
			}
		}()
	}
	return nil
}
