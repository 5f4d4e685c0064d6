package hostcall

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file collects the calls that wait for the application. The code gets no answer to them until its cell
// has paused and been resumed.

// maxListedTools bounds the names that the refusal of an unknown tool lists.
const maxListedTools = 40

type waitingCall struct {
	sandbox.WaitingCall
	// position orders the calls as the code made them.
	position int64
}

type pausing struct {
	tools []string
	// room is how many more calls may wait.
	room atomic.Int64

	mu       sync.Mutex
	waiting  []Answer
	released bool
}

func newPausing(settings *sandbox.Pausing) *pausing {
	if settings == nil {
		return nil
	}
	p := &pausing{tools: settings.Tools}
	p.room.Store(int64(settings.Room))
	return p
}

// call returns either the answer to a message, or the call that must wait.
func (c *Calls) call(ctx context.Context, message []byte) ([]byte, *waitingCall) {
	if apicall.IsToolCall(message) {
		call, failure := c.pausing.toolCall(message)
		if failure != nil {
			return failure.Encode(), nil
		}
		return c.pausing.admit(sandbox.WaitingCall{Call: call})
	}
	if c.pausing == nil {
		return c.host.Call(ctx, message), nil
	}
	var deferral apicall.Deferral
	answer := c.host.Call(apicall.WithDeferral(ctx, &deferral), message)
	if deferral.Approval == nil {
		return answer, nil
	}
	return c.pausing.admit(sandbox.WaitingCall{Call: sandbox.PendingCall{Approval: deferral.Approval}, Save: deferral.Save})
}

func (p *pausing) toolCall(message []byte) (sandbox.PendingCall, *apicall.Error) {
	call, failure := apicall.DecodeToolCall(message)
	switch {
	case failure != nil:
		return call, failure
	case p == nil || len(p.tools) == 0:
		return call, apicall.Fail(apicall.CodeRoute, "this cell was given no tools")
	case !slices.Contains(p.tools, call.Tool):
		names := p.tools[:min(len(p.tools), maxListedTools)]
		return call, apicall.Fail(apicall.CodeRoute, "there is no such tool. Among the tools are: %s", strings.Join(names, ", "))
	}
	return call, nil
}

func (p *pausing) admit(call sandbox.WaitingCall) ([]byte, *waitingCall) {
	if p.room.Add(-1) < 0 {
		return apicall.Fail(apicall.CodeBudget, "this cell has used its budget of tool calls and approvals").Encode(), nil
	}
	return nil, &waitingCall{WaitingCall: call}
}

func (p *pausing) add(answer Answer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = append(p.waiting, answer)
	if p.released {
		answer.ticket.End()
	}
}

// release gives back the memory of the waiting calls. They can still be listed.
func (p *pausing) release() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.released {
		for _, answer := range p.waiting {
			answer.ticket.End()
		}
	}
	p.released = true
}

// OnlyWaiting reports whether there are outstanding calls, and all of them wait for the application.
func (c *Calls) OnlyWaiting() bool {
	if c == nil || c.pausing == nil {
		return false
	}
	c.pausing.mu.Lock()
	defer c.pausing.mu.Unlock()
	count := int64(len(c.pausing.waiting))
	return count > 0 && count == c.count.Load()
}

// Waiting returns the calls that wait for the application, in the order that the code made them.
func (c *Calls) Waiting() []sandbox.WaitingCall {
	p := c.pausing
	p.mu.Lock()
	defer p.mu.Unlock()
	slices.SortFunc(p.waiting, func(a, b Answer) int { return cmp.Compare(a.waiting.position, b.waiting.position) })
	calls := make([]sandbox.WaitingCall, len(p.waiting))
	for i, answer := range p.waiting {
		calls[i] = answer.waiting.WaitingCall
	}
	return calls
}
