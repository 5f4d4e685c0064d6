package sessions

import (
	"context"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/run"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A turn is the scope that a session's call runs in.
var _ run.Scope = (*turn)(nil)

// Enter waits for the session's turn, and reads its stored row.
func (t *turn) Enter(ctx context.Context) (run.Terms, error) {
	if err := t.begin(ctx); err != nil {
		return run.Terms{}, err
	}
	row := t.row
	journal := func(ctx context.Context, call sandbox.BrokeredCall) error {
		return t.manager.store.Journal(ctx, row, encodeJournalled(call))
	}
	return run.Terms{
		Caller:  t.caller(),
		Floor:   row.MinimumIsolation,
		Session: &run.SessionTerms{Grants: row.Grants, Journal: journal},
	}, nil
}

// Leave gives the turn to the next in line.
func (t *turn) Leave() { <-t.turn }

// Execute makes the call durable and at most once, by the order of its steps: claim, wake, run, save,
// commit. The claim comes first because waking may take over a box from another daemon.
func (t *turn) Execute(ctx context.Context, req *sandbox.Request, exec run.Exec) (sandbox.Result, error) {
	m := t.manager
	claim := store.Call{
		Sequence:  t.row.Sequence + 1,
		RequestID: req.ID,
		Request:   encodeRequest(req),
		Answer:    encodeAnswer(t.lostAnswer(req)),
	}
	claimed := time.Now()
	if err := m.store.Claim(ctx, t.row, claim, m.quotas); err != nil {
		return sandbox.Result{}, m.refusal(ctx, err)
	}
	ctx, release := t.keepLease(ctx)
	defer release()

	var res sandbox.Result
	err := t.withInstance(ctx, func() error {
		err := t.confirmLease(ctx, claimed)
		if err == nil {
			res, err = exec(ctx, t.instance)
		}
		return err
	})

	// What has run must be recorded, even if its caller has gone.
	ctx = context.WithoutCancel(ctx)
	if err != nil {
		_ = m.store.Unclaim(ctx, t.row) // If this fails, the next turn records the call as lost.
		return sandbox.Result{}, err
	}
	if err := t.storeCall(ctx, req, &res, len(claim.Request)); err != nil {
		return sandbox.Result{}, err
	}
	return res, nil
}

func (t *turn) caller() run.Caller {
	config := &t.manager.config
	return run.Caller{Name: t.row.Owner, Broker: run.BrokerOf(config.Broker), Admit: config.Admit}
}

// admit takes a slot for work that runs no code but loads a session's state, which takes as much memory as
// a call does.
func (t *turn) admit(ctx context.Context) (release func(), err error) {
	return t.caller().Acquire(ctx)
}
