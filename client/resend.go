package client

import (
	"bytes"
	"context"

	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file gets a session's call its answer even if the connection breaks or the daemon restarts.
// Sending a call again is safe, because a session runs each request ID at most once.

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
