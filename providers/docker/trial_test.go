package docker_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func TestATrialOutlastsItsControllers(t *testing.T) {
	eachRuntime(t, func(t *testing.T, runtime string) {
		provider, _ := start(t, docker.Config{Runtime: runtime, Boxes: sandbox.Boxes{PoolSize: 1, Processes: 64, Limits: sandbox.Limits{MemoryBytes: 384 << 20}}})
		const litter, forkBomb, hoard = 1, 2, 3
		trial := &sandbox.Trial{
			Simulator: "cartpole", Language: sandbox.LanguagePython, AnswerTimeout: time.Minute,
			Controller: string(Must(os.ReadFile("testdata/litter.py"))),
		}
		for _, x := range []float64{litter, forkBomb, hoard, 0} {
			trial.Scenarios = append(trial.Scenarios, sandbox.Scenario{"x": x, "ticks": 1})
		}
		res := Must(provider.Sandbox.Run(t.Context(), sandbox.Request{Trial: trial, Timeout: 4 * time.Minute}))
		if res.Outcome != sandbox.OutcomeOutOfMemory || len(res.Trial.Episodes) != 2 || strings.Count(fmt.Sprint(res.Trial.Episodes), "completed") != 2 {
			t.Errorf("got %s with %+v and %+v", res.Outcome, res.Error, res.Trial)
		}
		if want := "[]\n['files', 'folder', 'time', 'tree', 'process']\n[]\n[]\n"; res.Stdout.String() != want {
			t.Errorf("the controllers saw %q, want %q", res.Stdout, want)
		}
		if res := Must(provider.Sandbox.Run(t.Context(), shell("test -d /opt/plimsoll/simulators", "cat /opt/plimsoll/simulators/cartpole.wasm"))); fmt.Sprint(res.Steps) != "[{0} {1}]" {
			t.Errorf("reading a simulator gave %v", res.Steps)
		}
	})
}
