package wasm_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const balances = "const control = (o) => 40 * o.theta + 5 * o.omega + o.x + o.v"

func trialOf(simulator, controller string, scenarios ...sandbox.Scenario) sandbox.Request {
	return sandbox.Request{Trial: &sandbox.Trial{Simulator: simulator, Language: sandbox.LanguageJavaScript, Controller: controller, Scenarios: scenarios}}
}

// The conformance suite has the rules that every provider shares.
func TestFaultsThatStopTheEngine(t *testing.T) {
	provider := Wasm(t, wasm.Config{})
	for body, problem := range map[string]string{
		"return control(o)":                    "Maximum call stack",
		"/(a+)+$/.test('a'.repeat(99) + '!')":  "did not answer",
		"new Array(2 ** 32 - 1).includes(1)":   "did not answer",
		"return new Promise(() => {})":         "nothing is left to settle",
		"process.exit(0)":                      "exited with status 0",
		"return { then(give) { give('1') } } ": "'1', not a number",
	} {
		req := trialOf("cartpole", "function control(o) { if (!o.x) return 0; "+body+" }", sandbox.Scenario{"x": 1}, sandbox.Scenario{"ticks": 3, "theta": 0})
		episodes := Must(provider.Sandbox.Run(t.Context(), req)).Trial.Episodes
		if len(episodes) != 2 || !strings.Contains(episodes[0].Problem, problem) || episodes[1].Ending != sandbox.EndingCompleted {
			t.Errorf("%s: got %+v, want %q and then a completed episode", body, episodes, problem)
		}
	}
}

func TestAControllerIsLoadedAsACellIs(t *testing.T) {
	req := trialOf("cartpole", "setTimeout(() => { globalThis.control = () => Float64Array.of(0) }, 5)", sandbox.Scenario{"ticks": 2})
	if res := Must(Wasm(t, wasm.Config{}).Sandbox.Run(t.Context(), req)); res.Outcome != sandbox.OutcomeOK {
		t.Errorf("got %+v", res.Error)
	}
}

func TestTheCallsTimeStopsATrial(t *testing.T) {
	provider := Wasm(t, wasm.Config{})
	req := trialOf("cartpole", balances, sandbox.Scenario{"ticks": 1}, sandbox.Scenario{"ticks": 800_000})
	req.Timeout = time.Second
	if res := Must(provider.Sandbox.Run(t.Context(), req)); !res.TimedOut() || len(res.Trial.Episodes) != 1 {
		t.Errorf("got %v, %+v", res.Outcome, res.Trial)
	}
}

func TestSimulatorsOfTheOperator(t *testing.T) {
	cache, dir := filepath.Join(t.TempDir(), "cache"), t.TempDir()
	config := wasm.Config{CacheDir: cache, SimulatorDir: dir, EnginePath: Must(wasm.FetchEngine(t.Context(), ""))}
	if _, err := wasm.New(t.Context(), config); err == nil || !strings.Contains(err.Error(), "NAME.wasm") {
		t.Errorf("an empty folder gave %v", err)
	}
	module := Must(os.ReadFile(filepath.Join(Must(wasm.BuildSimulators(t.Context(), "")), "cartpole.wasm")))
	Must(0, os.WriteFile(filepath.Join(dir, "mine.wasm"), module, 0o600))
	for range 2 { // The second start finds its cache damaged.
		provider := Wasm(t, config)
		if res := Must(provider.Sandbox.Run(t.Context(), trialOf("mine", balances, sandbox.Scenario{"ticks": 5}))); res.Trial.Episodes[0].Ticks != 5 {
			t.Errorf("got %+v", res.Trial)
		}
		_, err := provider.Sandbox.Run(t.Context(), trialOf("cartpole", balances, nil))
		Refused(t, err, sandbox.ReasonUnsupported, "there are mine")
		cached := append(Must(filepath.Glob(cache+"/simulator-*")), Must(filepath.Glob(cache+"/native-*/*/*"))...)
		for _, file := range cached {
			Must(0, os.Remove(file))
			Must(0, os.WriteFile(file, []byte("WAZEVO"), 0o600))
		}
	}
	Must(0, os.Rename(filepath.Join(dir, "mine.wasm"), filepath.Join(dir, "lander.wasm")))
	if _, err := wasm.New(t.Context(), wasm.Config{SimulatorDir: dir, ShippedSimulators: true}); err == nil || !strings.Contains(err.Error(), "is taken") {
		t.Errorf("a shipped simulator's name gave %v", err)
	}
}

func BenchmarkTrial(b *testing.B) {
	provider, req := Wasm(b, wasm.Config{}), trialOf("cartpole", balances, nil)
	Must(provider.Sandbox.Run(b.Context(), req))
	for b.Loop() {
		Must(provider.Sandbox.Run(b.Context(), req))
	}
}
