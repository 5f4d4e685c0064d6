package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A Tool is a function of the application's that a cell can call. Calls that the code makes together run
// at once, so it must be safe for concurrent use.
type Tool struct {
	// Run returns a value for [json.Marshal]. If it fails, the code is told only that, unless the error is a
	// [*ToolError]: other errors may hold secrets.
	Run func(ctx context.Context, call ToolCall) (any, error)
	// NeedsApproval has each call go through [Tools.Approve] first.
	NeedsApproval bool
}

// A ToolCall is one call of a [Tool].
type ToolCall struct {
	// ID is that of no other call in any session, so it can serve as an idempotency key.
	ID string
	// Input is JSON that the code chose. Check it before use.
	Input json.RawMessage
}

// A ToolError is a tool's failure whose message the code may see.
type ToolError struct{ Message string }

// Error implements error.
func (e *ToolError) Error() string { return e.Message }

// Tools are what [Session.RunWithTools] answers a cell's pauses with.
type Tools struct {
	// Functions has each tool under its name.
	Functions map[string]Tool
	// Approve decides on an API call whose route needs approval, or on a call of a tool that does. If it is nil,
	// all of those are denied. If it fails, the cell is cancelled.
	Approve func(ctx context.Context, call sandbox.PendingCall) (bool, error)
	// OnError, if set, is told of each error of a tool's.
	OnError func(call sandbox.PendingCall, err error)
}

// A Cell is the results of one cell, in order: one for each pause, and then the one that ended it.
type Cell []sandbox.Result

// Last returns the result that has the cell's outcome, value and state. A rollback in it goes back only as far as
// the cell's last pause.
func (c Cell) Last() sandbox.Result {
	if len(c) == 0 {
		return sandbox.Result{}
	}
	return c[len(c)-1]
}

// Stdout returns all that the cell printed.
func (c Cell) Stdout() string {
	var all strings.Builder
	for _, res := range c {
		all.WriteString(res.Stdout.String())
	}
	return all.String()
}

// RunWithTools runs a cell that can call tools and routes that need approval, and answers each of its pauses.
// It runs no tool twice. Cancelling ctx cancels the cell. The session refuses other code until it returns.
//
// With an error it also returns the results so far. If there are any, the error is no refusal, and tools may have run.
func (s *Session) RunWithTools(ctx context.Context, req sandbox.Request, tools Tools) (Cell, error) {
	req.Pausable = &sandbox.Pausable{Tools: slices.Sorted(maps.Keys(tools.Functions))}
	res, err := s.Run(ctx, req)
	if err != nil {
		return nil, err
	}
	cell := Cell{res}
	for res.Outcome == sandbox.OutcomePaused {
		next := sandbox.Request{Resume: &sandbox.Resume{Sequence: res.Record.Sequence}, Credentials: req.Credentials, OnOutput: req.OnOutput}
		next.Resume.Answers, err = s.answer(ctx, &tools, &res)
		if err == nil {
			res, err = s.Run(ctx, next)
		}
		if err != nil {
			return s.abandon(ctx, cell, err)
		}
		cell = append(cell, res)
	}
	return cell, nil
}

// abandon cancels a paused cell that could not be answered, so that the session can take other code.
func (s *Session) abandon(ctx context.Context, cell Cell, cause error) (Cell, error) {
	cancelling, stop := context.WithTimeout(context.WithoutCancel(ctx), interruptWait)
	defer stop()
	res, err := s.Run(cancelling, sandbox.Request{Resume: &sandbox.Resume{Cancel: true, Sequence: cell.Last().Record.Sequence}})
	if err == nil {
		cell = append(cell, res)
		if ctx.Err() != nil {
			return cell, nil
		}
	}
	// The cause is not wrapped, since a refusal in it would say that nothing ran.
	return cell, fmt.Errorf("the cell paused and could not go on, and its tools may have run: %s", strings.TrimPrefix(cause.Error(), "the code may have run: "))
}

// answer asks for the approvals one at a time, and then runs the tools together.
func (s *Session) answer(ctx context.Context, t *Tools, paused *sandbox.Result) ([]sandbox.Answer, error) {
	answers := make([]sandbox.Answer, len(paused.Pending))
	for i, call := range paused.Pending {
		approved := call.Approval == nil && !t.Functions[call.Tool].NeedsApproval
		if !approved && t.Approve != nil {
			var err error
			approved, err = t.Approve(ctx, call)
			if err != nil {
				return nil, err
			}
		}
		answers[i] = sandbox.Answer{ID: call.ID, Approved: approved && call.Approval != nil, Denied: !approved}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	isUndecided := func(a sandbox.Answer) bool { return !a.Approved && !a.Denied }
	if slices.ContainsFunc(answers, isUndecided) {
		// Another client that finds this pause must not take its tools for ones that have not run.
		claimed, err := s.ClaimPause(ctx, paused.Record.Sequence)
		if !claimed {
			return nil, cmp.Or(err, errors.New("another client has claimed the pause"))
		}
	}
	var running sync.WaitGroup
	for i, call := range paused.Pending {
		if isUndecided(answers[i]) {
			id := fmt.Sprintf("%.16s-%d-%s", paused.Record.SessionSHA256, paused.Record.Sequence, call.ID)
			running.Go(func() { answers[i] = t.run(ctx, call, id) })
		}
	}
	running.Wait()
	return answers, nil
}

func (t *Tools) run(ctx context.Context, call sandbox.PendingCall, id string) sandbox.Answer {
	var value any
	err := errors.New("the tool has no function")
	if run := t.Functions[call.Tool].Run; run != nil {
		value, err = run(ctx, ToolCall{ID: id, Input: json.RawMessage(call.Input)})
	}
	var output []byte
	if err == nil {
		output, err = json.Marshal(value)
	}
	if err == nil {
		return sandbox.Answer{ID: call.ID, Output: strings.ToValidUTF8(string(output), "\ufffd")}
	}
	if t.OnError != nil {
		t.OnError(call, err)
	}
	var message string
	if shown, ok := errors.AsType[*ToolError](err); ok {
		message = strings.ToValidUTF8(shown.Message, "\ufffd")
	}
	return sandbox.Answer{ID: call.ID, Error: cmp.Or(message, "the tool failed")}
}

// ClaimPause stores that this process is about to run the tools that the cell, paused at this record, waits for.
// It reports false if someone has claimed that before, and so may have run them. [Session.RunWithTools] does
// this by itself.
func (s *Session) ClaimPause(ctx context.Context, sequence uint64) (bool, error) {
	msg, requestID, err := ask(ctx, s.client, s.client.rpc.ClaimPause, &pb.ClaimPauseRequest{
		Protocol:  protoconv.Protocol,
		SessionId: s.id,
		Sequence:  sequence,
		Claimant:  check.NewID(),
	})
	if err == nil && msg.GetRequestId() != requestID {
		err = errOtherAnswer
	}
	return err == nil && msg.GetClaimed(), err
}
