package trial_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/trial"
)

func request(simulator, controller string, scenarios ...sandbox.Scenario) sandbox.Request {
	return sandbox.Request{Trial: &sandbox.Trial{Simulator: simulator, Language: sandbox.LanguageJavaScript, Controller: controller, Scenarios: scenarios}}
}

const idle = "const control = () => 0"

// upright are scenarios that an idle controller completes, with 1, 2, 3... ticks.
func upright(count int) (scenarios []sandbox.Scenario) {
	for i := range count {
		scenarios = append(scenarios, sandbox.Scenario{"theta": 0, "ticks": float64(i + 1)})
	}
	return scenarios
}

func TestBatchesStayWithinTheLimits(t *testing.T) {
	runner := Wasm(t, wasm.Config{Limits: sandbox.Limits{FileBytes: 4000}}).Sandbox
	seen := 0
	report := Must(trial.Grade(t.Context(), runner, request("cartpole", idle, upright(25)...), trial.Options{
		PassMark: trial.PassMark{MinScore: new(0.19), Share: 0.28}, // 0.28 * 25 is more than 7.
		OnCall: func(res *sandbox.Result, first, graded int) {
			if first != seen || len(Must(trial.Trajectory(res, 0))) != first+1 {
				t.Errorf("a call starts at %d, after %d", first, seen)
			}
			seen = graded
		},
	}))
	if !report.Passed || report.Passes != 7 || report.Needed != 7 || seen != 25 || report.Isolation != sandbox.IsolationProcess {
		t.Errorf("got %+v", report)
	}
	for i, verdict := range report.Verdicts {
		if verdict.Ticks != i+1 || verdict.Passed != (i >= 18) {
			t.Errorf("verdict %d is %+v", i, verdict)
		}
	}
}

func TestErrors(t *testing.T) {
	runner := Wasm(t, wasm.Config{}).Sandbox
	report, err := trial.Grade(t.Context(), runner, request("cartpole", idle, append(upright(20), sandbox.Scenario{"theta": 3})...), trial.Options{})
	if _, nothingRan := sandbox.NotDispatchedReason(err); nothingRan || fmt.Sprint(err) != "the simulator cartpole does not take the values of scenario 21" || report.Passed || report.Passes != 20 {
		t.Errorf("got %v after %d passes", err, report.Passes)
	}
	_, err = trial.Grade(t.Context(), runner, request("cartpole", idle), trial.Options{})
	Refused(t, err, sandbox.ReasonRequest, "some scenarios")
	_, err = trial.Grade(t.Context(), runner, request("cartpole", idle, nil), trial.Options{PassMark: trial.PassMark{Share: 90}})
	Refused(t, err, sandbox.ReasonRequest, "share")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	req := request("cartpole", "console.log('loading'); for (;;);", nil)
	req.OnOutput = func(sandbox.Chunk) { cancel() }
	if report, err := trial.Grade(ctx, runner, req, trial.Options{}); err == nil || len(report.Verdicts) > 0 {
		t.Errorf("an interrupt gave %+v, %v", report, err)
	}
}

func TestOneScenarioCannotSinkTheRest(t *testing.T) {
	runner := Wasm(t, wasm.Config{Limits: sandbox.Limits{MemoryBytes: 16 << 20}}).Sandbox
	const controller = "function control({ x }) { const kept = []; while (x) if (x > 1) kept.push(new Uint8Array(1e6)); return 0 }"
	req := request("cartpole", controller, sandbox.Scenario{"ticks": 1}, sandbox.Scenario{"x": 1}, sandbox.Scenario{"x": 2}, sandbox.Scenario{"ticks": 1})
	req.Timeout, req.Trial.AnswerTimeout = 2*time.Second, time.Minute
	var problems []string
	for _, verdict := range Must(trial.Grade(t.Context(), runner, req, trial.Options{})).Verdicts {
		problems = append(problems, verdict.Problem)
	}
	if !slices.Equal(problems, []string{"", "it used up the time of a whole call", "it ran out of memory", ""}) {
		t.Errorf("got %q", problems)
	}
}

// flawed has a simulator of one tick, whose reset never returns if n is 1, and whose step traps if n is 2.
func flawed(t *testing.T) sandbox.Runner {
	sized := func(content string) string { return string([]byte{byte(len(content))}) + content } // Of under 128 bytes.
	ifN := func(n, then string) string {
		return "\x41\x00\x2b\x03\x00\xaa\x41" + n + "\x46\x04\x40" + then + "\x0b\x41\x01"
	}
	exports, code := "\x05"+sized("memory")+"\x02\x00", "\x04"
	for i, f := range [][2]string{{"describe", "\x41\x30"}, {"buffer", "\x41\x00"}, {"reset", ifN("\x01", "\x03\x40\x0c\x00\x0b")}, {"step", ifN("\x02", "\x00")}} {
		exports, code = exports+sized(f[0])+string([]byte{0, byte(i)}), code+sized("\x00"+f[1]+"\x0b")
	}
	const description = `{"tickUs":1,"parameters":["n"],"action":["a"],"state":["s"],"observation":["o"]}`
	module := "\x00asm\x01\x00\x00\x00" + "\x01\x05\x01\x60\x00\x01\x7f" + "\x03\x05\x04\x00\x00\x00\x00" + "\x05\x03\x01\x00\x01" +
		"\x07" + sized(exports) + "\x0a" + sized(code) + "\x0b" + sized("\x01\x00\x41\x30\x0b"+sized(description))
	dir := t.TempDir()
	Must(0, os.WriteFile(filepath.Join(dir, "flawed.wasm"), []byte(module), 0o600))
	return Wasm(t, wasm.Config{SimulatorDir: dir}).Sandbox
}

func TestASimulatorsFlawIsNotTheControllers(t *testing.T) {
	runner := flawed(t)
	for n, want := range map[float64]string{1: "the simulator used up the call's time", 2: "the simulator flawed failed at tick 1"} {
		req := request("flawed", idle, nil, nil, sandbox.Scenario{"n": n})
		req.Timeout = 2 * time.Second
		report, err := trial.Grade(t.Context(), runner, req, trial.Options{})
		if !strings.HasPrefix(fmt.Sprint(err), "grading stopped at scenario 3: "+want) || report.Passes != 2 || len(report.Verdicts) != 2 {
			t.Errorf("got %v after %+v, want %q", err, report.Verdicts, want)
		}
	}
	res := Must(runner.Run(t.Context(), request("flawed", idle, nil, sandbox.Scenario{"n": 2})))
	if res.Outcome != sandbox.OutcomeError || res.Error.Name != "SimulatorError" || len(res.Trial.Episodes) != 1 {
		t.Errorf("a trap gave %s with %+v and %+v", res.Outcome, res.Error, res.Trial)
	}
}

// crowded times out with no episodes whenever it is sent several scenarios.
type crowded struct{ sandbox.Runner }

func (c crowded) Run(ctx context.Context, req sandbox.Request) (sandbox.Result, error) {
	if len(req.Trial.Scenarios) > 1 {
		return sandbox.Result{Outcome: sandbox.OutcomeTimeout}, nil
	}
	return c.Runner.Run(ctx, req)
}

func TestOnlyAScenarioThatWasAloneIsFaultedForTime(t *testing.T) {
	runner := crowded{Wasm(t, wasm.Config{}).Sandbox}
	if report := Must(trial.Grade(t.Context(), runner, request("cartpole", idle, upright(3)...), trial.Options{})); !report.Passed {
		t.Errorf("got %+v", report.Verdicts)
	}
}

func TestLander(t *testing.T) {
	runner := Wasm(t, wasm.Config{}).Sandbox
	lands := string(Must(os.ReadFile("examples/lander.js")))
	windy := sandbox.Scenario{"wind": -20, "pad_x": 25, "dry_mass": 1100}
	res := Must(runner.Run(t.Context(), request("lander", lands, windy)))
	ticks, episode := Must(trial.Trajectory(&res, 0)), res.Trial.Episodes[0]
	first, last := ticks[0], ticks[len(ticks)-1].State
	if !slices.Equal(first.State, []float64{-30, 100, 0, -5, 100}) || len(first.Action) != 2 ||
		episode.Ending != sandbox.EndingCompleted || last[0] < 22 || last[0] > 28 || last[1] != 0 || episode.Score != last[4] {
		t.Errorf("got %+v, from %v to %v", episode, first, last)
	}
	res.Artifacts[0].Content = res.Artifacts[0].Content[8:]
	for _, index := range []int{-1, 0, 1} {
		if _, err := trial.Trajectory(&res, index); err == nil {
			t.Errorf("decoded episode %d of a damaged result", index)
		}
	}
	for what, controller := range map[string]string{
		"falls":          "const control = () => [0, 0]",
		"flies off":      "const control = () => [1, 0]",
		"misses the pad": strings.Replace(lands, "last = now;", "last = now; now = { ...now, offset: 0 };", 1),
	} {
		if e := Must(runner.Run(t.Context(), request("lander", controller, windy))).Trial.Episodes[0]; e.Ending != sandbox.EndingFailed || e.Score != 0 {
			t.Errorf("one that %s got %+v", what, e)
		}
	}
}
