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

const (
	interruptWait = 5 * time.Second
	interruptPoll = 50 * time.Millisecond
)

// send gets a verified answer to a call, across broken connections and restarts.
func (s *Session) send(ctx context.Context, req sandbox.Request, maybeRepeated bool) (sandbox.Result, error) {
	var seen delivered
	onOutput := req.OnOutput
	if onOutput != nil {
		req.OnOutput = func(chunk sandbox.Chunk) {
			seen.add(chunk)
			onOutput(chunk)
		}
	}
	pause := s.client.newBackoff()
	res, err := s.client.attempt(ctx, &req, s.id, maybeRepeated)
	for shuttingDown(err) && protoconv.DecodeRefusal(err, req.ID) != nil && pause.wait(ctx) {
		res, err = s.client.attempt(ctx, &req, s.id, maybeRepeated)
	}
	if refused := protoconv.DecodeRefusal(err, req.ID) != nil; refused || !away(err) {
		return res, firstAttemptError(err, req.ID)
	}

	// From here on the code may have run, and a refusal speaks only for its own attempt.
	req.OnOutput = nil
	for away(err) && pause.wait(ctx) {
		res, err = s.client.attempt(ctx, &req, s.id, true)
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
			if res, _, _ := askWhile(outer, s.client, s.client.rpc.Interrupt, msg, never); res.GetFound() || !wait.For(outer, interruptPoll) {
				return
			}
		}
	})
	return outer, func() {
		unwatch()
		cancel()
	}
}

// delivered remembers the chunks of a stream that may break, as far as a result's
// head could confirm them.
type delivered struct {
	start [2][]byte
	total [2]int
}

const maxRemembered = 1 << 20

func (d *delivered) add(chunk sandbox.Chunk) {
	i := chunk.Stream - sandbox.Stdout
	d.total[i] += len(chunk.Data)
	d.start[i] = append(d.start[i], chunk.Data[:min(len(chunk.Data), maxRemembered-len(d.start[i]))]...)
}

// finish checks the chunks against a recovered result, and delivers the rest of its head.
func (d *delivered) finish(res *sandbox.Result, onOutput func(sandbox.Chunk)) error {
	outputs := []sandbox.Output{res.Stdout, res.Stderr}
	for i, out := range outputs {
		n := min(len(d.start[i]), len(out.Head))
		// A crash takes the output of the call that it cuts off with it.
		tooMuch := int64(d.total[i]) > out.TotalBytes && res.Outcome != sandbox.OutcomeLost
		if tooMuch || !bytes.Equal(d.start[i][:n], out.Head[:n]) {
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

var errStreamDiffers = &record.Error{Check: record.CheckOutput, Detail: "the streamed output is not what the record covers"}
