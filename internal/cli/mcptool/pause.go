package mcptool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file takes a cell through its pauses. On a connection the server asks the user and waits. In the stateless
// revision the call ends with its questions, and the client retries it with the answers, at any process.

// parallelGrace is for how long after a question another call counts as one of the same step, and not as a sign
// that the client has moved on.
const parallelGrace = time.Second

// A retry is a call that comes again with the user's answers.
type retry struct {
	pauseState
	responses mcp.InputResponseMap
}

// A pauseState is the requestState of a retry. It needs no signature: it only names a pause in a sandbox of the
// caller's own, and what is sent is what the store has for that pause.
type pauseState struct {
	Handle       string `json:"handle,omitempty"`
	Sequence     uint64 `json:"sequence"`
	RecordSHA256 string `json:"recordSha256"`
}

// parseRetry returns nil for a call that is no retry.
func parseRetry(params *mcp.CallToolParamsRaw) (r *retry, _ error) {
	if params.RequestState == "" {
		return r, nil
	}
	r = &retry{responses: params.InputResponses}
	if json.Unmarshal([]byte(params.RequestState), &r.pauseState) != nil || r.Sequence == 0 {
		return nil, errors.New("requestState is not one that this server gave")
	}
	return r, nil
}

// inputRequired makes the result that has a stateless client ask the user.
func inputRequired(paused *sandbox.Result, handle string) *mcp.CallToolResult {
	state := pauseState{Handle: handle, Sequence: paused.Record.Sequence, RecordSHA256: paused.Record.SHA256}
	return &mcp.CallToolResult{InputRequests: questions(paused), RequestState: toJSON(state)}
}

// answerPauses resumes a cell until it ends, or until it has questions that the call cannot wait for.
func (c *conversation) answerPauses(ctx context.Context, call *toolCall, cell client.Cell) (client.Cell, error) {
	for cell.Last().Outcome == sandbox.OutcomePaused {
		paused := cell.Last()
		asked := questions(&paused)
		if call.elicit == nil && len(asked) > 0 && ctx.Err() == nil {
			return cell, nil
		}
		res, err := c.resume(ctx, call, &paused, askEach(ctx, call.elicit, &paused, asked))
		if err != nil {
			return nil, err
		}
		cell = append(cell, res)
	}
	return cell, nil
}

// resume gives a paused cell the user's responses. If the call has been cancelled, it cancels the cell.
func (c *conversation) resume(ctx context.Context, call *toolCall, paused *sandbox.Result, responses mcp.InputResponseMap) (sandbox.Result, error) {
	resume := &sandbox.Resume{Sequence: paused.Record.Sequence}
	if ctx.Err() == nil {
		resume.Answers = answers(paused, responses)
	} else {
		resume.Cancel = true
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), closeWait)
		defer cancel()
	}
	res, err := c.session.Run(ctx, sandbox.Request{
		Resume:           resume,
		MinimumIsolation: call.MinimumIsolation,
		Credentials:      call.Credentials,
		OnOutput:         call.OnOutput,
	})
	return res, afterPause(err)
}

// resumeRetried goes on with the cell that a retry names.
func (c *conversation) resumeRetried(ctx context.Context, call *toolCall) (client.Cell, error) {
	_, cell, err := c.cellUpTo(ctx, call.retry.Sequence)
	if err != nil {
		return nil, afterPause(err)
	}
	paused := cell.Last()
	if paused.Record.SHA256 != call.retry.RecordSHA256 || paused.Outcome != sandbox.OutcomePaused {
		return nil, afterPause(sandbox.ErrPauseNotFound)
	}
	for id := range questions(&paused) {
		if call.retry.responses[id] == nil {
			return cell, nil // The protocol has a server ask again for what is missing.
		}
	}
	res, err := c.resume(ctx, call, &paused, call.retry.responses)
	if err != nil {
		return nil, err
	}
	return c.answerPauses(ctx, call, append(cell, res))
}

// cellUpTo fetches the request that began the cell that made a record, and its results as far as that one.
func (c *conversation) cellUpTo(ctx context.Context, sequence uint64) (_ sandbox.Request, cell client.Cell, _ error) {
	for {
		req, res, err := c.session.CallAt(ctx, sequence)
		if err != nil {
			return req, nil, err
		}
		cell = append(cell, res)
		// Each resume that this server sends names the pause before it.
		if req.Resume == nil || req.Resume.Sequence == 0 || req.Resume.Sequence >= sequence {
			slices.Reverse(cell)
			return req, cell, nil
		}
		sequence = req.Resume.Sequence
	}
}

// cancelAbandoned cancels a paused cell whose client has sent other code in place of answers. The next result
// tells the model what that cell had done.
func (c *conversation) cancelAbandoned(ctx context.Context, call *toolCall) error {
	if call.arrived.Before(c.askedAt.Add(parallelGrace)) {
		return sandbox.Refuse(sandbox.ReasonRequest, "%s", say("stillPaused"))
	}
	_, info, err := c.config.Backend.find(ctx, c.user, c.key)
	if err == nil && info.Pause != nil {
		err = c.cancelPause(ctx, info.Pause.Sequence)
	}
	if err != nil {
		// Whatever became of that cell, this call's code has not been sent.
		return &sandbox.Refusal{Reason: sandbox.ReasonEnvironment, Err: err}
	}
	return nil
}

func (c *conversation) cancelPause(ctx context.Context, sequence uint64) error {
	req, cell, err := c.cellUpTo(ctx, sequence)
	if err != nil {
		return err
	}
	res, err := c.session.Run(ctx, sandbox.Request{Resume: &sandbox.Resume{Cancel: true, Sequence: sequence}})
	if err != nil {
		return err
	}
	c.history.addUnseen(req.Code, append(cell, res))
	c.hasRejoined = false // History now has the latest call.
	return nil
}

// afterPause makes sure that an error does not say that nothing ran, since the cell did run as far as its pause.
func afterPause(err error) error {
	if errors.Is(err, sandbox.ErrPauseNotFound) {
		return errors.New(say("pauseGone"))
	}
	if refusal, ok := errors.AsType[*sandbox.Refusal](err); ok {
		return fmt.Errorf("it paused for an approval, and could not go on: %w", refusal.Err)
	}
	return err
}
