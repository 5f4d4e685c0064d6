// Package replay runs a verified bundle's calls again, and compares the results.
package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/attest"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A Session is one on a daemon or in this process.
type Session[Self any] interface {
	sandbox.Runner
	Fork(ctx context.Context, key string) (Self, error)
	Close(ctx context.Context) error
}

// A Player replays calls on one target.
type Player[S Session[S]] struct {
	Fresh sandbox.Runner
	// Open makes a new session.
	Open func(ctx context.Context, grants []string) (S, error)
	// Floor replaces the tier that each call ran at as its floor.
	Floor sandbox.Isolation
	// AllowGrants repeats the calls that carried one, and so their effects on the API.
	AllowGrants bool
	// Report is told of each call that gave the same result, with an empty reason, or was skipped.
	Report func(index int, call *attest.Call, skipped string)
}

// A Difference ends a replay.
type Difference struct {
	Index     int
	RequestID string
	What      string
}

func (d *Difference) Error() string {
	return fmt.Sprintf("call %d (request %s): %s", d.Index, d.RequestID, d.What)
}

// A step is a call and the calls that need its state: the next of its session, and the first of each fork.
type step struct {
	index int
	call  *attest.Call
	next  *step
	forks []*step
}

type place struct {
	session  string
	sequence uint64
}

// Play runs one session at a time, and returns the first [*Difference].
func (p *Player[S]) Play(ctx context.Context, calls []attest.Call) error {
	steps, at := make([]step, len(calls)), map[place]*step{}
	for i := range calls {
		steps[i] = step{index: i + 1, call: &calls[i]}
		if rec := calls[i].Result.Record; rec.Sequence > 0 {
			at[place{rec.SessionSHA256, rec.Sequence}] = &steps[i]
		}
	}
	var roots []*step
	for i := range steps {
		s, rec := &steps[i], calls[i].Result.Record
		if before := at[place{rec.SessionSHA256, rec.Sequence - 1}]; before != nil {
			before.next = s
		} else if parent := at[place{rec.Origin.SessionSHA256, rec.Origin.Sequence}]; parent != nil {
			parent.forks = append(parent.forks, s)
		} else {
			roots = append(roots, s)
		}
	}
	for _, root := range roots {
		if err := p.playRoot(ctx, root); err != nil {
			return err
		}
	}
	return nil
}

func (p *Player[S]) playRoot(ctx context.Context, root *step) error {
	rec := root.call.Result.Record
	if rec.Origin.Sequence > 0 {
		p.skip(root, "its session is a fork of one that the bundle lacks")
		return nil
	}
	if rec.Sequence == 0 {
		_, err := p.play(ctx, p.Fresh, root)
		return err
	}
	var grants []string
	if p.AllowGrants {
		root.each(func(s *step) { grants = append(grants, s.call.Request.Grants...) })
	}
	session, err := p.Open(ctx, slices.Compact(slices.Sorted(slices.Values(grants))))
	if err != nil {
		return err
	}
	return p.playSession(ctx, session, root)
}

func (p *Player[S]) playSession(ctx context.Context, session S, s *step) error {
	defer session.Close(context.WithoutCancel(ctx)) // If this fails, it expires.
	for ; s != nil; s = s.next {
		if played, err := p.play(ctx, session, s); !played {
			return err
		}
		for _, first := range s.forks {
			fork, err := session.Fork(ctx, "")
			if err == nil {
				err = p.playSession(ctx, fork, first)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Player[S]) play(ctx context.Context, runner sandbox.Runner, s *step) (same bool, _ error) {
	req, was := s.call.Request, &s.call.Result
	switch {
	case len(req.Grants) > 0 && !p.AllowGrants:
		p.skip(s, "it carried a grant, and --allow-grants was not given")
		return false, nil
	case was.Outcome == sandbox.OutcomeLost || was.Outcome == sandbox.OutcomeInterrupted:
		p.skip(s, "it was "+was.Outcome.String()+" from outside, at a point that cannot be found again")
		return false, nil
	}
	req.ID, req.MinimumIsolation = "", cmp.Or(p.Floor, was.Isolation)
	now, err := runner.Run(ctx, req)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return false, fmt.Errorf("replaying call %d (request %s): %w", s.index, was.RequestID, err)
	}
	switch what := difference(was, &now); {
	case what == "":
		p.Report(s.index, s.call, "")
		return true, nil
	case was.TimedOut() && now.TimedOut():
		p.skip(s, "it timed out again, at another point")
	case was.State.FreshInterpreter && !now.State.FreshInterpreter:
		p.skip(s, "its session had lost its variables before it, which a replay cannot repeat")
	default:
		return false, &Difference{s.index, was.RequestID, what}
	}
	return false, nil
}

// skip leaves out a call and all that need its state.
func (p *Player[S]) skip(first *step, why string) {
	first.each(func(s *step) {
		p.Report(s.index, s.call, why)
		why = fmt.Sprintf("it needs the state that call %d left", first.index)
	})
}

func (s *step) each(visit func(*step)) {
	for ; s != nil; s = s.next {
		visit(s)
		for _, fork := range s.forks {
			fork.each(visit)
		}
	}
}
