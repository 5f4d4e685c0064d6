package sessions

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/result"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file rewinds a session. That changes only the store: the sandbox is dropped, and the next call wakes another
// from the parts that were put back.

// Rewind puts the variables and files back to how an earlier record left them, as a call that joins the chain.
// [sandbox.SessionInfo.EarlierStates] lists what it can go back to. It works even when a quota is full.
func (s *Session) Rewind(ctx context.Context, to sandbox.Rewind) (sandbox.Result, error) {
	return s.Run(ctx, sandbox.Request{Rewind: &to})
}

// rewind is [turn.Execute] for a rewind.
func (t *turn) rewind(ctx context.Context, req *sandbox.Request) (sandbox.Result, error) {
	m := t.manager
	started := time.Now()
	to := req.Rewind.ToSequence
	memory := admit.NewLease(ctx)
	defer memory.Release()
	target, err := t.loadState(ctx, to, memory)
	if err != nil {
		return sandbox.Result{}, err
	}
	if !target.exact && !req.Rewind.AllowFilesOnly {
		return sandbox.Result{}, sandbox.Refuse(sandbox.ReasonRequest,
			"%w to record %d, because the session has stored only the files of that state: allow a rewind of the files alone", sandbox.ErrNotExact, to)
	}
	if t.instance == nil {
		t.unrestored = false
		t.manifest, err = m.loadManifest(ctx, t.row)
		if err != nil {
			return sandbox.Result{}, err
		}
	}
	lasting, err := t.lastingCalls(ctx, to)
	if err != nil {
		return sandbox.Result{}, err
	}

	remains := result.FilesOnly
	if target.exact {
		remains = result.Everything
	}
	res := result.Rewound(&m.dispatcher.Description, req.ID, started, result.State(!target.manifest.hasInterpreter(), remains))
	res.Lasting = lasting.listed
	res.LastingTotal = lasting.total
	if err := t.storeRewind(ctx, req, &res, &target); err != nil {
		return sandbox.Result{}, err
	}
	return res, nil
}

// storeRewind stores a rewind, and gives res its record. After a refusal the session is as it was, with its sandbox.
func (t *turn) storeRewind(ctx context.Context, req *sandbox.Request, res *sandbox.Result, target *loadedState) error {
	m := t.manager
	claim, _, err := t.claim(ctx, req)
	if err != nil {
		return m.refusal(ctx, err)
	}
	ctx, release := t.keepLease(ctx)
	defer release()
	ctx = context.WithoutCancel(ctx)

	before := t.row
	present := t.manifest
	t.manifest = maps.Clone(present)
	t.wasStoredWhole = t.canRollBack()
	err = t.commit(ctx, req, res, &sandbox.Saved{Parts: present.changesTo(target)}, len(claim.Request))
	if err == nil {
		t.endSandbox(ctx, before)
		return nil
	}
	// If the claim is still there to be given up, the commit did not happen.
	if m.store.Unclaim(ctx, before) == nil {
		t.manifest = present
		return t.explainMissing(ctx, req.Rewind.ToSequence, err)
	}
	t.endSandbox(ctx, before)
	if t.useStoredResult(ctx, req, res) {
		return nil
	}
	m.config.Logger.ErrorContext(ctx, "a rewind could not be recorded", "request", req.ID, "error", err)
	return fmt.Errorf("the rewind may have been made, but could not be recorded: %s", err.Error())
}

// changesTo returns the changes that would turn the manifest's parts into another state's.
func (m manifest) changesTo(target *loadedState) map[string][]byte {
	changes := map[string][]byte{}
	for name := range m {
		if _, stays := target.manifest[name]; !stays {
			changes[name] = nil
		}
	}
	for name, info := range target.manifest {
		if m[name].sum != info.sum {
			changes[name] = target.parts[name]
		}
	}
	return changes
}

// rewindQuotas are those that a rewind is claimed under. Making room for one could drop the very state that it goes
// back to, so it may go past the quotas by as much as one call can.
func (m *Manager) rewindQuotas() store.Quotas {
	limits := &m.dispatcher.Description.Limits
	return m.quotas.Plus(limits.DiskBytes).Plus(limits.MemoryBytes)
}
