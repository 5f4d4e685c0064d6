package check

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// What one trial can hold.
const (
	MaxScenarios  = 256
	MaxParameters = 32
)

// No message here gives a parameter's value, since a refusal may be shown to the controller's author.

// checkTrialShape refuses a trial that no provider could run.
func checkTrialShape(req *sandbox.Request) error {
	trial := req.Trial
	switch {
	case trial == nil:
		return nil
	case len(req.Files) > 0 || len(req.Grants) > 0:
		return invalid("a trial takes no files and no grants: put all that the controller needs in its source")
	case trial.Language == 0:
		return invalid("the controller has no language")
	case !utf8.ValidString(trial.Controller) || !utf8.ValidString(trial.Simulator):
		return invalid("the controller or the simulator's name is not UTF-8")
	case len(trial.Scenarios) == 0 || len(trial.Scenarios) > MaxScenarios:
		return invalid("a trial has from 1 to %d scenarios", MaxScenarios)
	case trial.AnswerTimeout < 0 || trial.AnswerTimeoutMillis() > math.MaxUint32:
		return invalid("the time limit for an answer, %s, is out of range", trial.AnswerTimeout)
	}
	for i, scenario := range trial.Scenarios {
		if len(scenario) > MaxParameters {
			return invalid("scenario %d has more than %d parameters", i+1, MaxParameters)
		}
		for name, value := range scenario {
			if math.IsNaN(value) || math.IsInf(value, 0) || !utf8.ValidString(name) {
				return invalid("scenario %d: %.64q must be a finite number, with a name in UTF-8", i+1, name)
			}
		}
	}
	return nil
}

// checkTrial refuses a trial whose simulator or parameters this provider does not have.
func checkTrial(desc *sandbox.Description, trial *sandbox.Trial) error {
	if trial == nil {
		return nil
	}
	var names []string
	for _, simulator := range desc.Simulators {
		names = append(names, simulator.Name)
		if simulator.Name == trial.Simulator {
			return checkScenarios(&simulator, trial.Scenarios)
		}
	}
	if names == nil {
		return sandbox.Refuse(sandbox.ReasonUnsupported, "the %s provider has no simulators, so it runs no trials: see docs/trials.md", desc.Provider)
	}
	return sandbox.Refuse(sandbox.ReasonUnsupported, "there is no simulator %.64q: there are %s", trial.Simulator, strings.Join(names, ", "))
}

func checkScenarios(simulator *sandbox.Simulator, scenarios []sandbox.Scenario) error {
	for i, scenario := range scenarios {
		for name := range scenario {
			if !slices.Contains(simulator.Parameters, name) {
				return invalid("scenario %d: %s has no parameter %.64q: it has %s", i+1, simulator.Name, name, strings.Join(simulator.Parameters, ", "))
			}
		}
	}
	return nil
}
