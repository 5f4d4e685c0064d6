// Package trial grades a controller, which is untrusted code that steers a simulator, over any number of
// scenarios and against a pass mark of your own. [Grade] is the place to start, and docs/trials.md has the
// rules.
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

// batchSize is the most scenarios in one call: enough to spread the cost of a sandbox, and few enough for
// progress to show.
const batchSize = 16

// A PassMark says what is good enough. The zero PassMark asks that every episode is completed.
type PassMark struct {
	// MinScore, if set, is the score that a completed episode needs as well.
	MinScore *float64
	// Share is the part of the scenarios that must pass, up to 1. Zero means all.
	Share float64
}

// Options change what [Grade] does. The zero Options ask that every episode is completed.
type Options struct {
	PassMark PassMark
	// OnCall, if set, gets the result of each call, with its trajectories, output and record. First is the
	// index of the scenario of the result's first episode, and graded is the number of verdicts so far. The
	// trajectories reveal the scenarios, so keep them from the controller's author.
	OnCall func(res *sandbox.Result, first, graded int)
}

// A Report is the outcome of grading. It holds none of the scenarios' values, except for any that a controller
// puts into a verdict's Problem.
type Report struct {
	// Passed reports whether the controller met the pass mark.
	Passed bool
	// Passes counts the scenarios that passed, and Needed is how many had to.
	Passes, Needed int
	// Verdicts are in the order of the scenarios.
	Verdicts []Verdict
	// Simulator and Provider say what played the scenarios.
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
	case !mark.valid():
		return report, sandbox.Refuse(sandbox.ReasonRequest, "the pass mark needs a share from 0 to 1, and a score that is a number")
	}
	whole := *req.Trial
	report.Needed = mark.needed(len(whole.Scenarios))
	size := batchSize
	// alone gives the next scenario a call to itself.
	alone := false
	for len(report.Verdicts) < len(whole.Scenarios) {
		first := len(report.Verdicts)
		batch := whole
		batch.Scenarios = whole.Scenarios[first:min(first+size, len(whole.Scenarios))]
		if alone {
			batch.Scenarios = batch.Scenarios[:1]
		}
		req.Trial = &batch
		res, err := runner.Run(ctx, req)
		// A batch is refused if its trajectories would be too large together, or if one of its scenarios is
		// bad. Halving it cures the first, and isolates the second.
		if reason, _ := sandbox.NotDispatchedReason(err); reason == sandbox.ReasonRequest && len(batch.Scenarios) > 1 {
			size = len(batch.Scenarios) / 2
			continue
		}
		if err != nil {
			return report, gradingError(err, first)
		}
		err = report.addVerdicts(&res, len(batch.Scenarios), mark)
		if options.OnCall != nil {
			options.OnCall(&res, first, len(report.Verdicts))
		}
		if err != nil {
			return report, err
		}
		// If the call timed out before any episode ended, its first scenario is played alone. But the
		// simulator checks all of a batch's scenarios before it plays one. If that check hung, any of
		// them may be the cause, so halving has to isolate it.
		noProgress := len(report.Verdicts) == first
		alone = noProgress && !simulatorFailed(&res)
		if noProgress && simulatorFailed(&res) {
			size = len(batch.Scenarios) / 2
		}
	}
	report.Passed = report.Passes >= report.Needed
	return report, nil
}

func (m PassMark) valid() bool {
	shareInRange := m.Share >= 0 && m.Share <= 1 // False for NaN.
	return shareInRange && (m.MinScore == nil || !math.IsNaN(*m.MinScore))
}

// needed returns how many of total scenarios must pass. It divides, because multiplying and rounding
// up would be wrong: in floating point, 0.07 * 100 is a little more than 7.
func (m PassMark) needed(total int) (count int) {
	for float64(count)/float64(total) < cmp.Or(m.Share, 1) {
		count++
	}
	return count
}

// gradingError turns the error of the call that starts at scenario index first into an error of the whole
// grading. After the first call something has run, so a refusal becomes a plain error. Its scenario is also
// renumbered, from the batch's count to the whole trial's.
func gradingError(err error, first int) error {
	refusal, refused := errors.AsType[*sandbox.Refusal](err)
	if !refused || first == 0 {
		return err
	}
	return errors.New(strings.Replace(refusal.Err.Error(), "scenario 1", fmt.Sprint("scenario ", first+1), 1))
}

func simulatorFailed(res *sandbox.Result) bool {
	return res.Error != nil && res.Error.Name == result.SimulatorError
}

// addVerdicts grades the result of a call that was sent some scenarios. It adds at least one verdict, or
// fails, unless several scenarios shared a call that timed out.
func (r *Report) addVerdicts(res *sandbox.Result, sent int, mark PassMark) error {
	var episodes []sandbox.Episode
	if res.Trial != nil {
		if r.Simulator.SHA256 != "" && r.Simulator.SHA256 != res.Trial.Simulator.SHA256 {
			return errors.New("the simulator changed between two calls")
		}
		r.Simulator = res.Trial.Simulator
		episodes = res.Trial.Episodes[:min(sent, len(res.Trial.Episodes))]
	}
	r.Provider = res.Provider
	r.Isolation = min(res.Isolation, cmp.Or(r.Isolation, res.Isolation))
	add := func(episode sandbox.Episode) {
		passed := episode.Ending == sandbox.EndingCompleted && (mark.MinScore == nil || episode.Score >= *mark.MinScore)
		r.Verdicts = append(r.Verdicts, Verdict{Episode: episode, Passed: passed, RecordSHA256: res.Record.SHA256})
		if passed {
			r.Passes++
		}
	}
	for _, episode := range episodes {
		add(episode)
	}
	switch {
	case len(episodes) == sent:
		// Every scenario has its verdict.
	case res.Outcome == sandbox.OutcomeTimeout && sent > 1:
		// The scenarios shared the time, so none is to blame. Those left are played again.
	case res.Outcome == sandbox.OutcomeTimeout && !simulatorFailed(res):
		add(sandbox.Episode{Ending: sandbox.EndingFaulted, Problem: "it used up the time of a whole call"})
	case res.Outcome == sandbox.OutcomeOutOfMemory:
		add(sandbox.Episode{Ending: sandbox.EndingFaulted, Problem: "it ran out of memory"})
	default:
		why := cmp.Or(res.Error, &sandbox.GuestError{Message: "the result lacks its episode"})
		return fmt.Errorf("grading stopped at scenario %d: %s", len(r.Verdicts)+1, why.Message)
	}
	return nil
}
