package trial_test

import (
	"context"
	"fmt"
	"log"

	"github.com/plimsoll-sandbox/plimsoll/providers"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/trial"
)

// A controller balances a pole on a cart. In the last scenario its motor is too weak.
func ExampleGrade() {
	ctx := context.Background()
	notify := func(notice string) { log.Print(notice) }
	provider, err := providers.FromEnv(ctx,
		providers.WithDefault("wasm"), providers.WithEngineFetch(notify), providers.WithSimulators(notify))
	if err != nil {
		log.Print(err)
		return
	}
	defer provider.Close()

	req := sandbox.Request{Trial: &sandbox.Trial{
		Simulator:  "cartpole",
		Language:   sandbox.LanguageJavaScript,
		Controller: "function control({ x, v, theta, omega }) { return 40 * theta + 5 * omega + x + v; }",
		Scenarios: []sandbox.Scenario{
			{"theta": 0.1},
			{"theta": -0.2, "pole_mass": 0.2},
			{"theta": 0.3, "max_force": 1},
		},
	}}
	report, err := trial.Grade(ctx, provider.Sandbox, req, trial.Options{PassMark: trial.PassMark{Share: 0.6}})
	if err != nil {
		log.Print(err)
		return
	}
	for i, verdict := range report.Verdicts {
		fmt.Printf("scenario %d: %s\n", i+1, verdict.Ending)
	}
	fmt.Printf("passed: %t, with %d of the %d needed\n", report.Passed, report.Passes, report.Needed)
	// Output:
	// scenario 1: completed
	// scenario 2: completed
	// scenario 3: failed
	// passed: true, with 2 of the 2 needed
}
