// Package trial grades a controller over any number of scenarios, against a pass mark of your
// own. docs/trials.md has the rules.
package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/run/result"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// batchSize spreads the cost of a sandbox, and still lets progress show.
const batchSize = 16

// A PassMark says what is good enough. The zero PassMark asks that every episode is completed.
type PassMark struct {
	// MinScore, if set, is the score that a completed episode needs as well.
	MinScore *float64
	// Share is the part of the scenarios that must pass, up to 1. Zero means all.
	Share float64
}

// Options are how to grade.
type Options struct {
	PassMark PassMark
	// OnCall, if set, gets the result of each call, with its trajectories, output and record. The
	// result's episodes are those of the scenarios from index first. Graded counts the verdicts so far.
	OnCall func(res *sandbox.Result, first, graded int)
}

// A Report has no value of any scenario, apart from what a controller puts into a Problem.
type Report struct {
	Passed bool
	// Passes counts the scenarios that passed, and Needed is how many had to.
	Passes, Needed int
	// Verdicts are in the order of the scenarios.
	Verdicts  []Verdict
	Simulator sandbox.Simulator
	Provider  string
	// Isolation is the weakest tier of any call.
	Isolation sandbox.Isolation
}

// A Verdict is one scenario, graded. If the controller used up the time or memory of a whole call
// on it, the episode is faulted and has no fingerprint.
type Verdict struct {
	sandbox.Episode
	Passed bool
	// RecordSHA256 names the receipt of the call that played it.
	RecordSHA256 string
}

// Grade plays req.Trial, in as many calls as the runner's limits need. The request's floor and
// timeout apply to each, and it must have no ID. A scenario that a timeout cuts short is played
// again, unless it had that call to itself.
//
// With an error, the report has the verdicts so far, and has not passed. The error is a refusal
// only if nothing ran at all.
func Grade(ctx context.Context, runner sandbox.Runner, req sandbox.Request, options Options) (report Report, _ error) {
	mark := options.PassMark
	switch {
	case req.Trial == nil || len(req.Trial.Scenarios) == 0 || req.ID != "":
		return report, sandbox.Refuse(sandbox.ReasonRequest, "grading needs a request with a trial, some scenarios and no ID")
	case !(mark.Share >= 0 && mark.Share <= 1) || mark.MinScore != nil && math.IsNaN(*mark.MinScore):
		return report, sandbox.Refuse(sandbox.ReasonRequest, "the pass mark needs a share from 0 to 1, and a score that is a number")
	}
	whole := *req.Trial
	report.Needed = mark.needed(len(whole.Scenarios))
	for size, alone := batchSize, false; len(report.Verdicts) < len(whole.Scenarios); {
		first, batch := len(report.Verdicts), whole
		batch.Scenarios = whole.Scenarios[first:min(first+size, len(whole.Scenarios))]
		if alone {
			batch.Scenarios = batch.Scenarios[:1]
		}
		req.Trial = &batch
		res, err := runner.Run(ctx, req)
		// Either the trajectories are too large together, or halving finds the scenario at fault.
		if reason, _ := sandbox.NotDispatchedReason(err); reason == sandbox.ReasonRequest && len(batch.Scenarios) > 1 {
			size = len(batch.Scenarios) / 2
			continue
		}
		if err != nil {
			return report, renumber(err, first)
		}
		err = report.take(&res, len(batch.Scenarios), mark)
		if options.OnCall != nil {
			options.OnCall(&res, first, len(report.Verdicts))
		}
		if err != nil {
			return report, err
		}
		// A check that never ends would stop each batch that has its scenario, so halving finds that too.
		if alone = len(report.Verdicts) == first; alone && bySimulator(&res) {
			size, alone = len(batch.Scenarios)/2, false
		}
	}
	report.Passed = report.Passes >= report.Needed
	return report, nil
}

// needed divides, since 0.07 * 100 is a little more than 7.
func (m PassMark) needed(total int) (count int) {
	for float64(count)/float64(total) < cmp.Or(m.Share, 1) {
		count++
	}
	return count
}

// renumber makes an error of one call into one of the whole grading, in which something has run.
func renumber(err error, first int) error {
	refusal, refused := errors.AsType[*sandbox.Refusal](err)
	if !refused || first == 0 {
		return err
	}
	return errors.New(strings.Replace(refusal.Err.Error(), "scenario 1", fmt.Sprint("scenario ", first+1), 1))
}

func bySimulator(res *sandbox.Result) bool {
	return res.Error != nil && res.Error.Name == result.SimulatorError
}

// take adds at least one verdict, or fails, unless several scenarios shared a call that timed out.
func (r *Report) take(res *sandbox.Result, sent int, mark PassMark) error {
	var episodes []sandbox.Episode
	if res.Trial != nil {
		if r.Simulator.SHA256 != "" && r.Simulator.SHA256 != res.Trial.Simulator.SHA256 {
			return errors.New("the simulator changed between two calls")
		}
		r.Simulator, episodes = res.Trial.Simulator, res.Trial.Episodes[:min(sent, len(res.Trial.Episodes))]
	}
	r.Provider, r.Isolation = res.Provider, min(res.Isolation, cmp.Or(r.Isolation, res.Isolation))
	add := func(episode sandbox.Episode) {
		passed := episode.Ending == sandbox.EndingCompleted && (mark.MinScore == nil || episode.Score >= *mark.MinScore)
		if r.Verdicts = append(r.Verdicts, Verdict{episode, passed, res.Record.SHA256}); passed {
			r.Passes++
		}
	}
	for _, episode := range episodes {
		add(episode)
	}
	switch {
	case len(episodes) == sent, res.Outcome == sandbox.OutcomeTimeout && sent > 1:
	case res.Outcome == sandbox.OutcomeTimeout && !bySimulator(res):
		add(sandbox.Episode{Ending: sandbox.EndingFaulted, Problem: "it used up the time of a whole call"})
	case res.Outcome == sandbox.OutcomeOutOfMemory:
		add(sandbox.Episode{Ending: sandbox.EndingFaulted, Problem: "it ran out of memory"})
	default:
		why := cmp.Or(res.Error, &sandbox.GuestError{Message: "the result lacks its episode"})
		return fmt.Errorf("grading stopped at scenario %d: %s", len(r.Verdicts)+1, why.Message)
	}
	return nil
}
