// Package sim makes a simulator for trials out of Go code. Call [Register] from init in a main
// package, and build it with
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o NAME.wasm
//
// docs/trials.md has the same interface for other languages.
package sim

import (
	"strconv"
	"time"
)

// A Spec names a simulator's numbers. A name is letters, digits and "_".
type Spec struct {
	// Parameters are what a scenario can set: at most 32.
	Parameters []Parameter
	// State is what is recorded, Observation what the controller is shown, and Action what it answers.
	State, Observation, Action []string
	// Tick is the simulated time between two answers.
	Tick time.Duration
}

// A Parameter has its Default in a scenario that does not set it.
type Parameter struct {
	Name    string
	Default float64
}

// A Plant is one episode of a simulator. It has no clock, files or randomness but its parameters.
// Each slice is in the order of the [Spec], and is not to be kept.
type Plant interface {
	// Read reports the present. A higher score is better.
	Read(state, observation []float64) (score float64)
	// Step advances one tick. The action is finite, but may be of any size. False ends the episode as failed.
	Step(action []float64) (ok bool)
}

// Start makes a plant, and says for how many ticks it runs. A nil plant refuses the scenario.
type Start func(parameters []float64) (plant Plant, ticks int)

var module struct {
	description []byte
	start       Start
	plant       Plant

	buffer, parameters, action, state, observation, score []float64
}

// Register makes this program the simulator that spec describes.
func Register(spec Spec, start Start) {
	m := &module
	m.start, m.description = start, describe(spec)
	m.buffer = make([]float64, len(spec.Parameters)+len(spec.Action)+len(spec.State)+len(spec.Observation)+1)
	rest := m.buffer
	take := func(n int) (part []float64) {
		part, rest = rest[:n:n], rest[n:]
		return part
	}
	m.parameters, m.action = take(len(spec.Parameters)), take(len(spec.Action))
	m.state, m.observation, m.score = take(len(spec.State)), take(len(spec.Observation)), take(1)
	for i, parameter := range spec.Parameters {
		m.parameters[i] = parameter.Default
	}
}

// describe writes its own JSON, since encoding/json would double the size of the module.
func describe(spec Spec) []byte {
	out := strconv.AppendInt([]byte(`{"tickUs":`), spec.Tick.Microseconds(), 10)
	list := func(key string, names []string) {
		out = append(out, `,"`+key+`":[`...)
		for i, name := range names {
			if i > 0 {
				out = append(out, ',')
			}
			out = strconv.AppendQuote(out, name)
		}
		out = append(out, ']')
	}
	var parameters []string
	for _, parameter := range spec.Parameters {
		parameters = append(parameters, parameter.Name)
	}
	list("parameters", parameters)
	list("action", spec.Action)
	list("state", spec.State)
	list("observation", spec.Observation)
	return append(out, '}', 0)
}
