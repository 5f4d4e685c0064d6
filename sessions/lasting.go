package sessions

import (
	"context"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/result"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file finds the API calls and the tool calls that a rewind cannot undo.

const maxLastingInput = 1 << 10

// A lastingList gathers lasting calls from a session's calls, which it must be given in order.
type lastingList struct {
	// listed has the first limit of them.
	listed []sandbox.LastingCall
	limit  int
	total  int64
	// waiting has the tool calls of the latest pause, until it is known what became of them.
	waiting  []sandbox.PendingCall
	pausedAt uint64
}

func (l *lastingList) add(call sandbox.LastingCall) {
	l.total++
	if len(l.listed) < l.limit {
		l.listed = append(l.listed, call)
	}
}

func (l *lastingList) addCall(req *sandbox.Request, res *sandbox.Result) {
	l.endPause(req.Resume)
	for _, call := range res.Calls {
		if call.Sent && call.Changes {
			l.add(sandbox.LastingCall{Sequence: res.Record.Sequence, API: &call})
		}
	}
	l.waiting = res.Pending
	l.pausedAt = res.Record.Sequence
}

// endPause adds the waiting tool calls, but for those that were denied. resume is nil if the pause ended without one.
func (l *lastingList) endPause(resume *sandbox.Resume) {
	answers := map[string]sandbox.Answer{}
	if resume != nil {
		for _, answer := range resume.Answers {
			answers[answer.ID] = answer
		}
	}
	for _, call := range l.waiting {
		answer, answered := answers[call.ID]
		if call.Approval == nil && !answer.Denied {
			l.add(sandbox.LastingCall{Sequence: l.pausedAt, Tool: call.Tool, Input: result.Clip(call.Input, maxLastingInput), Answered: answered})
		}
	}
	l.waiting = nil
}

// lastingCalls lists the lasting calls of the records after a sequence. Any error is a refusal.
func (t *turn) lastingCalls(ctx context.Context, after uint64) (*lastingList, error) {
	m := t.manager
	list := &lastingList{limit: m.dispatcher.Description.Limits.Files}
	for after < t.row.Sequence {
		page, err := m.store.Records(ctx, t.id, after, int(min(t.row.Sequence-after, maxPage)))
		if err == nil && len(page) == 0 {
			err = t.unlessChanged(ctx, store.ErrDamaged)
		}
		for i := 0; i < len(page) && err == nil; i++ {
			after++
			err = t.addLasting(ctx, list, after, page[i])
		}
		if err != nil {
			return nil, m.refusal(ctx, err)
		}
	}
	list.endPause(nil)
	return list, nil
}

// addLasting reads a call only if its record shows that it matters.
func (t *turn) addLasting(ctx context.Context, list *lastingList, sequence uint64, encodedRecord []byte) error {
	rec, err := decodeRecord(encodedRecord)
	if err != nil {
		return err
	}
	matters := func(s sandbox.Section) bool {
		return s.Name == "result.calls" || s.Name == "result.pending" || s.Name == "request.resume"
	}
	if !slices.ContainsFunc(rec.Sections, matters) {
		return nil
	}
	memory := admit.NewLease(ctx)
	defer memory.Release()
	reserve := func(bytes int64) error { return memory.Grow(ctx, admit.AnswerCopies*bytes, admit.BeforeCode) }
	call, err := t.manager.store.Call(store.WithReserve(ctx, reserve), t.id, sequence)
	if err != nil {
		return err
	}
	req, res, err := t.loadVerifiedCall(ctx, call)
	if err != nil {
		return err
	}
	list.addCall(&req, &res)
	return nil
}
