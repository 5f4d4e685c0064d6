package sessions

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/run/result"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const maxCause = 1024

func (t *turn) chain() record.Chain {
	chain := record.NewChain(t.id)
	if chain.Sequence, chain.SHA256 = t.row.Sequence, t.row.HeadSHA256; chain.Sequence == 0 {
		chain.Origin = t.row.Origin
	}
	return chain
}

// conclude stores a call that has run, and gives res its record. An error means that the
// call is not in the chain yet: the next turn will record it as lost.
func (t *turn) conclude(ctx context.Context, req *sandbox.Request, res *sandbox.Result, requestBytes int) error {
	m := t.manager
	ran, chain := *res, t.chain()
	var err error
	var changes sandbox.Saved
	if res.State.FilesPersist {
		if changes, err = t.instance.Save(ctx); err == nil {
			if err = t.commit(ctx, req, res, &changes, requestBytes); err == nil {
				return nil
			}
		}
		result.MarkLost(res, "the code ran, but what it changed could not be stored: "+result.Clip(err.Error(), maxCause))
	}
	// The sandbox is ahead of the store, or gone. But if only the commit's answer was lost, its box is still wanted.
	t.dropInstance(changes.Box != "")
	defer func() {
		if !res.State.StateKept {
			m.discardBox(ctx, &store.Session{Provider: m.dispatcher.Description.Provider, Box: changes.Box})
		}
	}()
	t.fallBack(res)
	if err = t.commit(ctx, req, res, nil, requestBytes); err == nil {
		return nil
	}
	if errors.Is(err, store.ErrStale) && t.adopt(ctx, req, res) {
		return nil
	}
	if _, getErr := m.store.Get(ctx, t.id); errors.Is(getErr, store.ErrNotFound) {
		// The session was closed meanwhile. The call still has an answer, though nothing is kept.
		*res = ran
		result.SetRemains(res, result.Nothing)
		res.Record = record.Seal(req, res, chain)
		return nil
	}
	changes.Box = "" // Whether it was stored is not known.
	m.config.Logger.ErrorContext(ctx, "a call could not be recorded", "request", req.ID, "error", err)
	return fmt.Errorf("the code ran, but could not be recorded: %s", err.Error())
}

// adopt takes the record that the store has for this call: another daemon has settled it, or a
// commit went through whose answer was lost.
func (t *turn) adopt(ctx context.Context, req *sandbox.Request, res *sandbox.Result) bool {
	m := t.manager
	sequence := t.row.Sequence + 1
	if t.refresh(ctx) != nil {
		return false
	}
	call, err := m.store.Call(ctx, t.id, sequence)
	if err != nil || call.RequestID != req.ID {
		return false
	}
	_, stored, err := decodeCall(call)
	if err != nil || record.Verify(req, &stored, t.id) != nil {
		return false
	}
	*res = stored
	return true
}

// fallBack makes res say what is left when the sandbox goes back to its stored state.
func (t *turn) fallBack(res *sandbox.Result) {
	if t.manager.traits.rollsBack {
		result.SetRemains(res, result.EarlierState)
		return
	}
	result.SetRemains(res, result.FilesOnly)
	if res.Error != nil {
		res.Error = new(*res.Error)
		res.Error.Message += ". The variables are gone, and the files are as they were before this call"
	}
}

// commit takes nil changes for a call that leaves the stored state as it was, without its box.
func (t *turn) commit(ctx context.Context, req *sandbox.Request, res *sandbox.Result, changes *sandbox.Saved, requestBytes int) error {
	m := t.manager
	if m.config.Store == nil && m.closing.Err() != nil {
		result.SetRemains(res, result.Nothing)
	}
	res.Record = record.Seal(req, res, t.chain())
	row := *t.row
	row.Sequence, row.HeadSHA256, row.LastUsed, row.Box = res.Record.Sequence, res.Record.SHA256, time.Now(), ""
	change := store.Change{Session: &row, Answer: encodeAnswer(res), Record: encodeRecord(res.Record)}
	change.Grown = int64(requestBytes + len(change.Answer) + len(change.Record))
	if row.StoredBytes += change.Grown; changes != nil {
		row.Provider, row.Box, change.Parts = m.dispatcher.Description.Provider, changes.Box, changes.Parts
		if t.foreign() {
			change.Parts = t.manifest.removal()
			maps.Copy(change.Parts, changes.Parts)
		}
		change.Grown += t.manifest.apply(&row, change.Parts)
	}
	if err := m.store.Commit(ctx, change); err != nil {
		return err
	}
	t.row, t.version = &row, row.Version
	return nil
}

// lostAnswer is stored with a claim, because the daemon that settles it may have other evidence.
func (t *turn) lostAnswer(req *sandbox.Request) *sandbox.Result {
	res := result.Lost(&t.manager.dispatcher.Description, req.ID, "the daemon stopped or lost its store during the call, and the code may have run")
	t.fallBack(&res)
	return &res
}

// settle records as lost a call whose claim was never finished.
func (t *turn) settle(ctx context.Context) error {
	m := t.manager
	journal, err := m.store.Fence(ctx, t.row)
	if err != nil {
		return err
	}
	claim, err := m.store.Call(ctx, t.id, t.row.Sequence+1)
	if err != nil {
		return err
	}
	req, res, err := decodeCall(claim)
	if err != nil {
		return err
	}
	if res.Calls, err = decodeJournal(journal); err != nil {
		return err
	}
	res.CallsTotal = int64(len(res.Calls))
	_, stored, _ := m.loadParts(ctx, t.row) // Damage is for the next call to report.
	result.SetFresh(&res, t.row.Provider != res.Provider || t.row.Box == "" && !stored.hasInterpreter())
	m.discardBox(ctx, t.row) // It may still be running the code.
	return t.commit(ctx, &req, &res, nil, len(claim.Request))
}
