package conformance

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file checks trials, in which the guest's controller steers the cart-pole simulator.

// publishedFingerprint is that of the balancing controller's trajectory. It was computed from the
// cart-pole's equations, by a program that shares no code with ours.
const publishedFingerprint = "63cfd676924a3896127d60c97333677f3b3c804dd764dba001121f6c234a937f"

//go:embed controllers/search.js
var searchController string

//go:embed controllers/meddle.js
var tamperController string

var trialChecks = []check{
	{"trials", trials},
	{"determinism is refused where there is none", noDeterminism},
}

func trials(s *subject) {
	chosen, err := chooseTrialChecks(s.desc)
	if err != nil {
		s.Fatal(err)
	}
	for _, c := range chosen {
		s.Run(c.name, func(t *testing.T) { c.run(&subject{T: t, environment: s.environment}) })
	}
}

// chooseTrialChecks leaves out the checks that the provider cannot run, so that none is reported as passed
// without having run.
func chooseTrialChecks(desc sandbox.Description) ([]check, error) {
	if !slices.ContainsFunc(desc.Simulators, func(sim sandbox.Simulator) bool { return sim.Name == "cartpole" }) {
		return nil, errors.New("the provider lacks the cartpole simulator: see docs/trials.md")
	}
	chosen := []check{
		{"a trial gives the published fingerprint", fingerprints},
		{"a controller's faults end only their episodes", faults},
		{"a controller that does not load is at fault", unloadableController},
		{"each scenario has a fresh controller", freshControllers},
		{"a trial that is stopped keeps its episodes", stoppedTrial},
		{"a bad trial is refused", badTrials},
		{"a controller cannot find its scenario", hiddenScenario},
	}
	if slices.Contains(desc.Languages, sandbox.LanguagePython) {
		chosen = append(chosen,
			check{"a Python trial gives the published fingerprint", pythonFingerprint},
			check{"a Python controller's faults end only their episodes", pythonFaults})
	}
	if desc.Projects {
		chosen = append(chosen, check{"a controller cannot reach its judge", judgeUnreachable})
	}
	return chosen, nil
}

func trialRequest(language sandbox.Language, controller string, scenarios ...sandbox.Scenario) sandbox.Request {
	return sandbox.Request{Timeout: 4 * time.Minute, Trial: &sandbox.Trial{
		Simulator:     "cartpole",
		Language:      language,
		Controller:    controller,
		Scenarios:     scenarios,
		AnswerTimeout: time.Minute,
	}}
}

// runTrial runs a trial, and checks that it gives count episodes, each with a trajectory that matches its
// fingerprint.
func (s *subject) runTrial(ctx context.Context, req sandbox.Request, count int) (sandbox.Result, []sandbox.Episode) {
	s.Helper()
	res := s.runVerified(ctx, s.sandbox, req, "")
	if res.Trial == nil || len(res.Trial.Episodes) != count || len(res.Artifacts) != count {
		s.Fatalf("got %s with %+v and %+v, want %d episodes", res.Outcome, res.Error, res.Trial, count)
	}
	const bytesPerTick = 5 * 8 // Four values of state and one action, each a float64.
	for i, episode := range res.Trial.Episodes {
		want(s, "a trajectory's size", len(res.Artifacts[i].Content), episode.Ticks*bytesPerTick)
		want(s, "a trajectory's hash", record.Hash(res.Artifacts[i].Content), episode.Fingerprint)
	}
	return res, res.Trial.Episodes
}

// balanced is the episode of the controller that keeps the pole up to the end.
var balanced = sandbox.Episode{Ending: sandbox.EndingCompleted, Ticks: 2000, Score: 20, Fingerprint: publishedFingerprint}

func fingerprints(s *subject) {
	res, episodes := s.runTrial(s.Context(), trialRequest(sandbox.LanguageJavaScript,
		"console.log('loaded'); function control({ x, v, theta, omega }) { return 40*theta + 5*omega + x + v }", nil), 1)
	want(s, "the accepted controller", episodes[0], balanced)
	want(s, "its result", fmt.Sprint(res.Outcome, res.Stdout, res.Trial.Simulator.Observation), "ok loaded\n [x v theta omega]")

	res, episodes = s.runTrial(s.Context(), trialRequest(sandbox.LanguageTypeScript,
		"const control = async (o: Record<string, number>) => { console.error(1); return 40*o.theta + 5*o.omega - o.x - o.v }", nil), 1)
	draft := episodes[0]
	want(s, "the draft", fmt.Sprint(res.Outcome, draft.Ending, draft.Ticks, draft.Score, draft.Fingerprint == publishedFingerprint), "ok failed 596 5.96 false")
	want(s, "what it printed", res.Stderr.String(), strings.Repeat("1\n", 596))
}

func pythonFingerprint(s *subject) {
	_, episodes := s.runTrial(s.Context(), trialRequest(sandbox.LanguagePython,
		"import numpy as np\ndef control(obs): return np.array([40*obs.theta + 5*obs['omega'] + obs.x + obs.v])", nil), 1)
	want(s, "the accepted controller", episodes[0], balanced)
}

// A fault is the body of a controller's function, and a substring of the problem that it must cause. An
// empty problem means that the episode must complete.
type fault struct{ code, problem string }

// wantFaults runs one trial with a scenario for each case. The cart starts at the case's index, which tells
// the controller which case to run. Each case's code is put into caseFormat, and all of those into
// template.
func (s *subject) wantFaults(language sandbox.Language, template, caseFormat string, cases []fault) {
	s.Helper()
	var source string
	var scenarios []sandbox.Scenario
	for i, c := range cases {
		source += fmt.Sprintf(caseFormat, c.code)
		scenarios = append(scenarios, sandbox.Scenario{"x": float64(i), "ticks": 1})
	}
	req := trialRequest(language, fmt.Sprintf(template, source), scenarios...)
	req.Trial.AnswerTimeout = 3 * time.Second
	res, episodes := s.runTrial(s.Context(), req, len(cases))
	want(s, "the outcome", res.Outcome, sandbox.OutcomeError)
	for i, c := range cases {
		ending, ticks := sandbox.EndingFaulted, 0
		if c.problem == "" {
			ending, ticks = sandbox.EndingCompleted, 1
		}
		if got := episodes[i]; got.Ending != ending || got.Ticks != ticks || !strings.Contains(got.Problem, c.problem) {
			s.Errorf("%s: got %+v, want %s with %q", c.code, got, ending, c.problem)
		}
	}
}

func faults(s *subject) {
	s.wantFaults(sandbox.LanguageJavaScript, "const cases = [%s]; function control({ x }) { return cases[x]() }", "() => { %s },", []fault{
		{"", "undefined"},
		{"return ''", "number"},
		{"return [true]", "number"},
		{"return NaN", "NaN"},
		{"return [1, 2]", "2 numbers"},
		{"throw new RangeError('no idea')", "no idea"},
		{"process.exit(0)", "exit"},
		{"for (;;);", "3s"},
		{"return new Promise((resolve) => setTimeout(resolve, 1, [1]))", ""},
	})
}

func pythonFaults(s *subject) {
	s.wantFaults(sandbox.LanguagePython, "import os\ncases = [%s]\ndef control(obs): return cases[int(obs.x)]()", "lambda: %s,", []fault{
		{"None", "None"},
		{"'1'", "number"},
		{"True", "number"},
		{"float('inf')", "Inf"},
		{"1 / 0", "ZeroDivisionError"},
		{"os._exit(7)", "status 7"},
		{"(1,)", ""},
	})
}

func unloadableController(s *subject) {
	for source, problem := range map[string]string{
		"function steer() {}":                                "control",
		"function control( {":                                "SyntaxError",
		"function control() { return 0 }; throw Error('x1')": "x1",
	} {
		_, episodes := s.runTrial(s.Context(), trialRequest(sandbox.LanguageJavaScript, source, nil), 1)
		if got := episodes[0]; got.Ending != sandbox.EndingFaulted || got.Ticks != 0 || !strings.Contains(got.Problem, problem) {
			s.Errorf("%s: got %+v", source, got)
		}
	}
}

func freshControllers(s *subject) {
	files := "['mark']"
	if s.desc.Projects {
		files = "['mark', '/tmp/mark', '/dev/shm/mark']"
	}
	res, _ := s.runTrial(s.Context(), trialRequest(sandbox.LanguageJavaScript, `const fs = require('fs'), files = `+files+`
		function control() {
			console.log(globalThis.mark ?? false, files.some(fs.existsSync))
			globalThis.mark = true
			for (const file of files) fs.writeFileSync(file, '')
			return 0
		}`, sandbox.Scenario{"ticks": 2}, sandbox.Scenario{"ticks": 2}), 2)
	want(s, "what each tick saw", res.Stdout.String(), strings.Repeat("false false\ntrue true\n", 2))
}

func stoppedTrial(s *subject) {
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	req := trialRequest(sandbox.LanguageJavaScript, "function control({ x }) { if (x) for (console.log('stuck');;); return 0 }",
		sandbox.Scenario{"ticks": 1}, sandbox.Scenario{"x": 1}, nil)
	req.OnOutput = func(sandbox.Chunk) { cancel() }
	if s.backend != nil { // Cancelling a fresh run on a daemon hangs up, so no result comes.
		res, episodes := s.runTrial(ctx, req, 1)
		want(s, "a cancelled trial", fmt.Sprint(res.Outcome, episodes[0].Ending), "interrupted completed")
	}

	req = trialRequest(sandbox.LanguageJavaScript, "for (;;);", nil)
	req.Timeout = time.Second
	req.Trial.AnswerTimeout = time.Millisecond
	res, _ := s.runTrial(s.Context(), req, 0)
	want(s, "a source that never loads", res.Outcome, sandbox.OutcomeTimeout)
}

func badTrials(s *subject) {
	const source = "function control() { return 0 }"
	for what, scenario := range map[string]sandbox.Scenario{
		"an unknown parameter":  {"mass": 1},
		"a value out of range":  {"cart_mass": -1},
		"too long a trajectory": {"ticks": 1e9},
	} {
		s.wantRefusal(what, s.sandbox, trialRequest(sandbox.LanguageJavaScript, source, nil, scenario), sandbox.ReasonRequest)
	}
	s.wantRefusal("a trial in a session", s.open().session, trialRequest(sandbox.LanguageJavaScript, source, nil), sandbox.ReasonRequest, sandbox.ReasonUnsupported)
}

// hiddenScenario checks that a controller which searches for a scenario's parameter finds only the copies
// that it planted itself.
func hiddenScenario(s *subject) {
	res, _ := s.runTrial(s.Context(), trialRequest(sandbox.LanguageJavaScript, searchController, sandbox.Scenario{"max_force": 19.87654321, "ticks": 1}), 1)
	want(s, "what it found", res.Stdout.String(), "loading:\nplaying:\nplanted: environment ./bytes ./text\n")
}

// judgeUnreachable checks that a controller cannot change its score by tampering with the process that
// judges it. It needs processes and descriptors, which only a provider with projects has.
func judgeUnreachable(s *subject) {
	honest := sandbox.Scenario{"ticks": 50}
	_, alone := s.runTrial(s.Context(), trialRequest(sandbox.LanguageJavaScript, "function control() { return 0 }", honest), 1)
	res, episodes := s.runTrial(s.Context(), trialRequest(sandbox.LanguageJavaScript, tamperController, sandbox.Scenario{"x": 1}, sandbox.Scenario{"x": 2}, honest), 3)
	want(s, "after blanks", episodes[0].Ending, sandbox.EndingFaulted)
	want(s, "after forged lines", episodes[1].Ending, sandbox.EndingFaulted)
	want(s, "after signals and rewriting", episodes[2], alone[0])
	want(s, "what it reached", res.Stdout.String(), "its own child: signal open\nothers:\n")
}

func noDeterminism(s *subject) {
	if !s.desc.Deterministic {
		req := js("1")
		req.Deterministic = &sandbox.Deterministic{Seed: 1}
		s.wantRefusal("a deterministic cell", s.sandbox, req, sandbox.ReasonUnsupported)
	}
}
