// Package replay runs a verified bundle's calls again, and compares the results.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/attest"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A Session is a session on a daemon or in this process. Self is its own type, which Fork returns.
type Session[Self any] interface {
	sandbox.Runner
	Fork(ctx context.Context, key string) (Self, error)
	StoreVariables(ctx context.Context) (sandbox.EarlierState, error)
	Close(ctx context.Context) error
}

// A Player replays calls on one target.
type Player[S Session[S]] struct {
	// Fresh runs the calls that were not in a session.
	Fresh sandbox.Runner
	// Open makes a new session.
	Open func(ctx context.Context, grants []string) (S, error)
	// Floor is the floor of every call. Zero means the tier that the call first ran at.
	Floor sandbox.Isolation
	// AllowGrants repeats the calls that carried a grant, and so repeats their effects on the API.
	AllowGrants bool
	// Report is told of each call that gave the same result or was skipped. Index counts from 1, and skipped
	// is the reason, or empty if the call ran and gave the same result.
	Report func(index int, call *attest.Call, skipped string)
}

// A Difference is the error for a call that gave another result. It ends the replay.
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

// A position is a session's SHA-256 and the number of one of its calls.
type position struct {
	session  string
	sequence uint64
}

// Play runs the calls again, one session at a time. It stops at the first [*Difference].
func (p *Player[S]) Play(ctx context.Context, calls []attest.Call) error {
	for _, root := range linkSteps(calls) {
		if err := p.playRoot(ctx, root); err != nil {
			return err
		}
	}
	return nil
}

// linkSteps arranges the calls as trees. A root is a call that follows no other in the bundle.
func linkSteps(calls []attest.Call) (roots []*step) {
	steps := make([]step, len(calls))
	at := map[position]*step{}
	for i := range calls {
		steps[i] = step{index: i + 1, call: &calls[i]}
		if rec := calls[i].Result.Record; rec.Sequence > 0 {
			at[position{rec.SessionSHA256, rec.Sequence}] = &steps[i]
		}
	}
	for i := range steps {
		s := &steps[i]
		rec := calls[i].Result.Record
		if before := at[position{rec.SessionSHA256, rec.Sequence - 1}]; before != nil {
			before.next = s
		} else if parent := at[position{rec.Origin.SessionSHA256, rec.Origin.Sequence}]; parent != nil {
			parent.forks = append(parent.forks, s)
		} else {
			roots = append(roots, s)
		}
	}
	return roots
}

// playRoot plays a fresh call, or a whole session with its forks.
func (p *Player[S]) playRoot(ctx context.Context, root *step) error {
	rec := root.call.Result.Record
	if rec.Origin.Sequence > 0 {
		p.skip(root, "its session is a fork of one that the bundle lacks")
		return nil
	}
	if rec.Sequence == 0 {
		_, err := p.play(ctx, p.Fresh, root, numbering{})
		return err
	}
	// The session must be opened with every grant that a call in it or in its forks will name.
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

// playSession plays s and the calls after it, forks the session wherever the original was forked, and then
// closes it.
func (p *Player[S]) playSession(ctx context.Context, session S, s *step) error {
	defer session.Close(context.WithoutCancel(ctx)) // If this fails, it expires.
	numbers := numbering{}
	targets := exactTargets(s)
	paused := false
	// A pause that expired has no record of its end, and in a replay it is still there.
	endPause := func() error {
		if !paused {
			return nil
		}
		paused = false
		_, err := session.Run(ctx, sandbox.Request{Resume: &sandbox.Resume{Cancel: true}})
		return err
	}
	for ; s != nil; s = s.next {
		req := &s.call.Request
		if req.Resume == nil && req.Rewind == nil && !req.FilesOnly {
			if err := endPause(); err != nil {
				return err
			}
		}
		if targets[s.call.Result.Record.Sequence-1] {
			state, err := session.StoreVariables(ctx)
			if err != nil {
				return err
			}
			numbers[s.call.Result.Record.Sequence-1] = state.Sequence
		}
		if played, err := p.play(ctx, session, s, numbers); !played {
			return err
		}
		paused = s.call.Result.Outcome == sandbox.OutcomePaused || paused && req.FilesOnly
		for _, first := range s.forks {
			if err := endPause(); err != nil {
				return err
			}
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

// play runs one call and compares its result. If same is false and there is no error, the call was skipped,
// and so were all that need its state.
func (p *Player[S]) play(ctx context.Context, runner sandbox.Runner, s *step, numbers numbering) (same bool, _ error) {
	req := s.call.Request
	was := &s.call.Result
	cancels := req.Resume != nil && req.Resume.Cancel
	switch {
	case len(req.Grants) > 0 && !p.AllowGrants:
		p.skip(s, "it carried a grant, and --allow-grants was not given")
		return false, nil
	case req.Upload != nil:
		p.skip(s, "it wrote an upload, of which a bundle has only the hash")
		return false, nil
	case was.Outcome == sandbox.OutcomeLost || was.Outcome == sandbox.OutcomeInterrupted && !cancels:
		p.skip(s, "it was "+was.Outcome.String()+" from outside, at a point that cannot be found again")
		return false, nil
	}
	req.ID = ""
	if req.Resume != nil {
		// It has the recorded answers, so no tool runs. The replay's records may have other numbers.
		req.Resume = &sandbox.Resume{Answers: req.Resume.Answers, Cancel: cancels}
	}
	if req.Rewind != nil {
		req.Rewind = &sandbox.Rewind{ToSequence: numbers[req.Rewind.ToSequence], AllowFilesOnly: true}
	}
	req.MinimumIsolation = cmp.Or(p.Floor, was.Isolation)
	now, err := runner.Run(ctx, req)
	if errors.Is(err, sandbox.ErrStateNotFound) {
		p.skip(s, "it went back to a state that the replay's session does not keep")
		return false, nil
	}
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return false, fmt.Errorf("replaying call %d (request %s): %w", s.index, was.RequestID, err)
	}
	numbers[was.Record.Sequence] = now.Record.Sequence
	what := difference(was, withLastingOf(was, &now))
	switch {
	case req.Rewind != nil && was.State.StateKept != now.State.StateKept:
		p.skip(s, "only one of the two rewinds could bring the variables back")
		return false, nil
	case what == "":
		p.Report(s.index, s.call, "")
		return true, nil
	case was.TimedOut() && now.TimedOut():
		p.skip(s, "it timed out again, at another point")
	case was.State.FreshInterpreter && !now.State.FreshInterpreter:
		p.skip(s, "its session had lost its variables before it, which a replay cannot repeat")
	default:
		return false, &Difference{Index: s.index, RequestID: was.RequestID, What: what}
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

// each visits s and every step that needs its state.
func (s *step) each(visit func(*step)) {
	for ; s != nil; s = s.next {
		visit(s)
		for _, fork := range s.forks {
			fork.each(visit)
		}
	}
}
