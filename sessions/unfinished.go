package sessions

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file lists the calls that have no answer yet, so that one client can show or stop another's.

// maxListedCode bounds each cell's source in the list, which a page may ask for every second.
const maxListedCode = 8 << 10

// Unfinished lists the call that is running, and then those that wait, in the order that they arrived. It does
// not wait for a turn, and does not put off the session's expiry.
//
// With a shared store, the running call is listed whichever daemon has it. A call that waits is known only to
// the daemon that it was sent to.
func (s *Session) Unfinished(ctx context.Context) ([]sandbox.UnfinishedCall, error) {
	var running, waiting []sandbox.UnfinishedCall
	for _, c := range s.localCalls() {
		if c.claimed.Load() {
			running = append(running, describeUnfinished(c.req, true))
		} else {
			waiting = append(waiting, describeUnfinished(c.req, false))
		}
	}
	if len(running) > 0 || !s.manager.shared() {
		return append(running, waiting...), nil
	}

	claim, found, err := s.storedClaim(ctx)
	if err != nil || !found {
		return waiting, s.manager.refusal(ctx, err)
	}
	// The claim may be of a call that was waiting here a moment ago.
	waiting = slices.DeleteFunc(waiting, func(c sandbox.UnfinishedCall) bool { return c.RequestID == claim.ID })
	return slices.Insert(waiting, 0, describeUnfinished(&claim, true)), nil
}

// localCalls returns the session's calls that are queued or running in this process, oldest first.
func (s *Session) localCalls() []*call {
	s.manager.mu.Lock()
	defer s.manager.mu.Unlock()
	active := s.manager.active[s.ID()]
	if active == nil {
		return nil
	}
	return slices.SortedFunc(maps.Values(active.running), func(a, b *call) int { return a.arrived.Compare(b.arrived) })
}

// storedClaim returns the request that has claimed the next place in the chain, without its large files.
func (s *Session) storedClaim(ctx context.Context) (req sandbox.Request, found bool, err error) {
	sessions := s.manager.store
	row, err := sessions.Get(ctx, s.ID())
	if err != nil || !row.Claimed {
		return req, false, err
	}
	reserve := func(bytes int64) error { return admit.Reserve(ctx, admit.AnswerCopies*bytes, admit.BeforeCode) }
	claim, err := sessions.Call(store.WithReserve(ctx, reserve), s.ID(), row.Sequence+1)
	// Between the two reads, the claim may be given up or finished.
	if errors.Is(err, store.ErrNotFound) || claim.Record != nil {
		return req, false, nil
	}
	if err != nil {
		return req, false, err
	}
	req, _, err = decodeCall(claim)
	return req, true, err
}

func describeUnfinished(req *sandbox.Request, running bool) sandbox.UnfinishedCall {
	described := sandbox.UnfinishedCall{RequestID: req.ID, Running: running}
	if !check.IsCell(req) {
		return described
	}
	described.Language = req.Language
	described.Code = req.Code
	if len(req.Code) > maxListedCode {
		// The cut may fall inside a character, and the API carries only whole ones.
		described.Code = strings.ToValidUTF8(req.Code[:maxListedCode], "")
		described.CodeTruncated = true
	}
	return described
}
