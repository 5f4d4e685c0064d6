package client

import (
	"bytes"
	"context"
	"errors"
	"time"

	"connectrpc.com/connect"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/wire"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	firstRetry    = 25 * time.Millisecond
	retries       = 8 // About six seconds in all, which outlasts a restart.
	interruptWait = 5 * time.Second
	interruptPoll = 50 * time.Millisecond
)

// send gets a verified answer to a call, across broken connections.
func (s *Session) send(ctx context.Context, req sandbox.Request, maybeRepeated bool) (sandbox.Result, error) {
	var seen delivered
	onOutput := req.OnOutput
	if onOutput != nil {
		req.OnOutput = func(chunk sandbox.Chunk) {
			seen.add(chunk)
			onOutput(chunk)
		}
	}
	res, err := s.client.attempt(ctx, &req, s.id, maybeRepeated)
	if !broken(err) {
		return res, firstAttemptError(err, req.ID)
	}

	req.OnOutput = nil
	for retry := 0; retry < retries && broken(err) && sleep(ctx, firstRetry<<retry); retry++ {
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

// broken reports whether the way to the daemon failed, as against the daemon
// answering with an error.
func broken(err error) bool {
	failure, ok := errors.AsType[*connect.Error](err)
	if !ok || connect.IsWireError(failure) {
		return false
	}
	switch failure.Code() {
	case connect.CodeUnavailable, connect.CodeUnknown, connect.CodeInternal, connect.CodeInvalidArgument:
		return true // The last two are how Connect reports a body that was cut off.
	default:
		return false
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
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
		msg := &pb.InterruptRequest{Protocol: wire.Protocol, SessionId: s.id, RequestId: requestID}
		for {
			// The call may still be on its way to the daemon.
			if res, _, _ := ask(outer, s.client, s.client.rpc.Interrupt, msg); res.GetFound() || !sleep(outer, interruptPoll) {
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
		if int64(d.total[i]) > out.TotalBytes || !bytes.Equal(d.start[i][:n], out.Head[:n]) {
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
