package sessions

import (
	"context"
	"encoding/json"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/run"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file stores what a session knows of its paused cell. That is written in the transaction of the call that
// paused, and removed in that of the next call that runs code, however that ends.

// pauseOf returns a row's pause, or nil if it has none or that has expired. The sandbox drops an expired one's
// cell when it is next given code.
func pauseOf(row *store.Session) *run.Pause {
	if len(row.PauseState) == 0 {
		return nil
	}
	var pause run.Pause
	if json.Unmarshal(row.PauseState, &pause) != nil || !time.Now().Before(pause.Expires) {
		return nil
	}
	return &pause
}

func encodePause(pause *run.Pause) []byte {
	encoded, _ := json.Marshal(pause) // It has only text, numbers and a time.
	return encoded
}

// pauseAfter returns the PauseState that a call leaves.
func (t *turn) pauseAfter(req *sandbox.Request, res *sandbox.Result) []byte {
	switch {
	case req.FilesOnly:
		return t.row.PauseState
	case res.Outcome != sandbox.OutcomePaused:
		return nil
	}
	t.paused.Expires = time.Now().Add(t.manager.config.PauseLimit)
	return encodePause(t.paused)
}

// pendingAt reads the pending calls of a pause from its stored result. Any error is a refusal.
func (t *turn) pendingAt(ctx context.Context, pause *run.Pause) ([]sandbox.PendingCall, error) {
	_, res, err := t.storedAt(ctx, pause.Sequence)
	if err != nil {
		return nil, sandbox.Refuse(sandbox.ReasonEnvironment, "reading what the cell waits for: %s", err.Error())
	}
	if len(res.Pending) != len(pause.Calls) {
		return nil, t.manager.refusal(ctx, store.ErrDamaged)
	}
	return res.Pending, nil
}

// ClaimPause stores that the claimant is about to run the tools that the cell, paused at this record, waits for.
// It reports false if another came first, and so may have run them. A claimant is a random name for one attempt.
func (s *Session) ClaimPause(ctx context.Context, sequence uint64, claimant string) (claimed bool, err error) {
	if check.ID(claimant) != nil {
		return false, sandbox.Refuse(sandbox.ReasonRequest, "a claimant's name has the form of a request ID")
	}
	err = s.inTurn(ctx, func(t *turn) error {
		// Changing the row would make another daemon give up the checkpoint that it is about to store.
		if err := t.awaitHandover(ctx); err != nil {
			return err
		}
		pause := pauseOf(t.row)
		if pause == nil || pause.Sequence != sequence {
			return run.ErrNoPause
		}
		claimed = !pause.Claimed || pause.Claimant == claimant
		if pause.Claimed {
			return nil
		}
		pause.Claimed = true
		pause.Claimant = claimant
		row := *t.row
		row.PauseState = encodePause(pause)
		return s.manager.refusal(ctx, t.write(ctx, store.Change{Session: &row}))
	})
	return claimed && err == nil, err
}
