package client

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"

	"connectrpc.com/connect"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/wait"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// fresh runs calls outside any session. It sends one again only if the daemon refused it as busy.
type fresh struct{ *Client }

func (c fresh) Run(ctx context.Context, req sandbox.Request) (sandbox.Result, error) {
	if err := check.Normalize(&req); err != nil {
		return sandbox.Result{}, err
	}
	if ctx.Err() != nil {
		return sandbox.Result{}, check.Canceled(ctx)
	}
	res, err := c.attemptWhileBusy(ctx, ctx, &req, "", false)
	if err != nil {
		return res, firstAttemptError(err, req.ID)
	}
	return c.notifyOnCall(ctx, Call{Request: req, Result: res})
}

// attemptWhileBusy repeats [Client.attempt] for as long as the daemon refuses it and advises another.
// Attempts run under ctx, and the pauses between them under caller.
func (c *Client) attemptWhileBusy(ctx, caller context.Context, req *sandbox.Request, sessionID string, maybeRepeated bool) (sandbox.Result, error) {
	busy := wait.Patience{Total: c.busyWait}
	for {
		res, err := c.attempt(ctx, req, sessionID, maybeRepeated)
		if !busy.Pause(caller, advisedPause(err, req.ID)) {
			return res, err
		}
	}
}

// attempt sends a call once and verifies the answer, apart from its place in a chain. maybeRepeated means
// that the daemon may answer from its store, in which case it sends no chunks.
func (c *Client) attempt(ctx context.Context, req *sandbox.Request, sessionID string, maybeRepeated bool) (res sandbox.Result, err error) {
	ctx, header := c.withHeaders(ctx, req.ID)
	if sessionID != "" {
		// The call goes on if the connection breaks, so that a second attempt can collect its result.
		header.Set(protoconv.HeaderDetach, "true")
	}
	var answer *pb.RunResponse
	var streamed *streamCheck
	msg := protoconv.EncodeRequest(req, sessionID)
	msg.Credentials = req.Credentials
	if req.OnOutput == nil {
		answer, err = c.rpc.Run(ctx, msg)
	} else {
		streamed = &streamCheck{sums: [2]hash.Hash{sha256.New(), sha256.New()}}
		answer, err = c.stream(ctx, msg, streamed, req.OnOutput)
	}
	if err != nil {
		return sandbox.Result{}, err
	}
	res = protoconv.DecodeResult(answer)
	err = record.Verify(req, &res, sessionID)
	if err == nil && streamed != nil {
		if streamed.gotChunk || !maybeRepeated {
			err = streamed.verify(&res)
		} else {
			err = new(delivered).finish(&res, req.OnOutput) // A stored answer comes without chunks.
		}
	}
	if err != nil {
		return sandbox.Result{}, err
	}
	return res, nil
}

// stream makes a call with RunStream, and passes each chunk to check and to onOutput.
func (c *Client) stream(ctx context.Context, msg *pb.RunRequest, check *streamCheck, onOutput func(sandbox.Chunk)) (*pb.RunResponse, error) {
	stream, err := c.rpc.RunStream(ctx, msg)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	for stream.Receive() {
		if answer := stream.Msg().GetResponse(); answer != nil {
			stream.Receive() // Reach the end, so that the connection can be used again.
			return answer, nil
		}
		received := stream.Msg().GetChunk()
		chunk := sandbox.Chunk{Stream: sandbox.Stream(received.GetStream()), Data: received.GetData()}
		if chunk.Stream == sandbox.Stdout || chunk.Stream == sandbox.Stderr {
			check.gotChunk = true
			check.sums[chunk.Stream-sandbox.Stdout].Write(chunk.Data)
			onOutput(chunk)
		}
	}
	err = stream.Err()
	if err == nil {
		err = connect.NewError(connect.CodeUnavailable, io.ErrUnexpectedEOF)
	}
	if check.gotChunk && connect.IsWireError(err) {
		// Output proves that the code ran, so drop the error's details, which could say that it did not.
		return nil, errors.New(err.Error())
	}
	return nil, err
}

// A streamCheck hashes the chunks that the caller was given, so that they can be compared with the record.
type streamCheck struct {
	sums     [2]hash.Hash
	gotChunk bool
}

func (s *streamCheck) verify(res *sandbox.Result) error {
	want := [2]string{res.Stdout.SHA256, res.Stderr.SHA256}
	if cut := res.Streamed; cut != nil {
		want = [2]string{cut.StdoutSHA256, cut.StderrSHA256}
	}
	for i, sum := range s.sums {
		if hex.EncodeToString(sum.Sum(nil)) != want[i] {
			return errStreamDiffers
		}
	}
	return nil
}

// firstAttemptError returns the daemon's refusal, if err holds one, and otherwise says that the code may
// have run. Use it only if no earlier attempt at the call may have run.
func firstAttemptError(err error, requestID string) error {
	if refusal := protoconv.DecodeRefusal(err, requestID); refusal != nil {
		return refusal
	}
	return mayHaveRun(err)
}

func mayHaveRun(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the code may have run: %w", err)
}
