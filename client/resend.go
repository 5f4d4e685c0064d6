package client

import (
	"bytes"
	"context"
	"time"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/wait"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file gets a session's call its answer even if the connection breaks, the daemon restarts or the
// caller cancels. Sending a call again is safe, because a session runs each request ID at most once.

const (
	// interruptWait is how long a cancelled call still waits for its result.
	interruptWait = 5 * time.Second
	interruptPoll = 50 * time.Millisecond
)

// send gets a verified answer to a call, across broken connections and restarts. caller is the
// caller's own context, which ctx outlives.
func (s *Session) send(ctx, caller context.Context, req sandbox.Request, maybeRepeated bool) (sandbox.Result, error) {
	var seen delivered
	onOutput := req.OnOutput
	if onOutput != nil {
		req.OnOutput = func(chunk sandbox.Chunk) {
			seen.add(chunk)
			onOutput(chunk)
		}
	}
	pause := s.client.newBackoff()
	res, err := s.client.attemptWhileBusy(ctx, caller, &req, s.id, maybeRepeated)
	// A daemon that is shutting down refuses the call, so wait for the next daemon.
	for shuttingDown(err) && protoconv.DecodeRefusal(err, req.ID) != nil && pause.wait(ctx) {
		res, err = s.client.attemptWhileBusy(ctx, caller, &req, s.id, maybeRepeated)
	}
	refused := protoconv.DecodeRefusal(err, req.ID) != nil
	if refused || !mayBeRestarting(err) {
		return res, firstAttemptError(err, req.ID)
	}

	// From here on the code may have run, so a refusal proves nothing beyond its own attempt. The later
	// attempts do not stream: the output that the caller missed comes from the result.
	req.OnOutput = nil
	for mayBeRestarting(err) && pause.wait(ctx) {
		res, err = s.client.attemptWhileBusy(ctx, caller, &req, s.id, true)
	}
	if err == nil && onOutput != nil {
		err = seen.finish(&res, onOutput)
	}
	if err != nil {
		return sandbox.Result{}, mayHaveRun(err)
	}
	return res, nil
}

// interruptOnCancel returns a context that outlives ctx for long enough to interrupt
// the call and get its result.
func (s *Session) interruptOnCancel(ctx context.Context, requestID string) (_ context.Context, stop func()) {
	if ctx.Done() == nil {
		return ctx, func() {}
	}
	outer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	unwatch := context.AfterFunc(ctx, func() {
		time.AfterFunc(interruptWait, cancel)
		msg := &pb.InterruptRequest{Protocol: protoconv.Protocol, SessionId: s.id, RequestId: requestID}
		for {
			// The call may still be on its way to the daemon.
			res, _, _ := askWhile(outer, s.client, s.client.rpc.Interrupt, msg, never)
			if res.GetFound() || !wait.For(outer, interruptPoll) {
				return
			}
		}
	})
	return outer, func() {
		unwatch()
		cancel()
	}
}

// delivered remembers the chunks that the caller has been given. If the stream breaks, they are checked
// against the head of the result's output, so only their first bytes are needed.
type delivered struct {
	// head has the first bytes of stdout and of stderr, and total counts all of each.
	head  [2][]byte
	total [2]int
}

const maxRemembered = 1 << 20

func (d *delivered) add(chunk sandbox.Chunk) {
	i := chunk.Stream - sandbox.Stdout
	d.total[i] += len(chunk.Data)
	keep := min(len(chunk.Data), maxRemembered-len(d.head[i]))
	d.head[i] = append(d.head[i], chunk.Data[:keep]...)
}

// finish checks the chunks against a result that came without them, and then delivers the part of each
// stream's head that the caller has not seen.
func (d *delivered) finish(res *sandbox.Result, onOutput func(sandbox.Chunk)) error {
	outputs := []sandbox.Output{res.Stdout, res.Stderr}
	for i, out := range outputs {
		n := min(len(d.head[i]), len(out.Head))
		// A lost call's result may have less output than was streamed, because a crash stores none.
		tooMuch := int64(d.total[i]) > out.TotalBytes && res.Outcome != sandbox.OutcomeLost
		if tooMuch || !bytes.Equal(d.head[i][:n], out.Head[:n]) {
			return errStreamDiffers
		}
	}
	for i, out := range outputs {
		if d.total[i] < len(out.Head) {
			onOutput(sandbox.Chunk{Stream: sandbox.Stdout + sandbox.Stream(i), Data: out.Head[d.total[i]:]})
		}
	}
	return nil
}

var errStreamDiffers = &record.Error{
	Check:  record.CheckOutput,
	Detail: "the streamed output is not what the record covers",
}
