package main

import (
	"errors"
	"fmt"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// addToCounters starts every cell of a session. One counter is a variable, the other a file's size.
const addToCounters = `globalThis.counter = (globalThis.counter ?? 0) + 1;
require("fs").appendFileSync("counter", "x");
console.log("counters " + counter + " " + require("fs").statSync("counter").size + ";");
`

// A span is the values that a counter may have. It widens when a cell stops before it has printed them.
type span struct{ least, most int }

func (s span) has(n int) bool { return s.least <= n && n <= s.most }

// A ledger is what a session must hold, if all its state flags so far were true.
type ledger struct {
	variable, file span
	// living means that the last call said that its interpreter was kept.
	living bool
}

// enter checks a result and takes it into account. If the engine has been down since the call
// before, the interpreter may have gone, as long as the result says so.
func (l *ledger) enter(res *sandbox.Result, engineWasDown bool) error {
	state := res.State
	// A lost call may never have reached an interpreter.
	lost := res.Outcome == sandbox.OutcomeLost
	switch {
	case state.FreshInterpreter && l.variable.least > 0 && !engineWasDown:
		return errors.New("the variables went between two calls, after stateKept")
	case !state.FreshInterpreter && !l.living && !lost:
		return errors.New("freshInterpreter is false, but no interpreter was kept")
	case res.Outcome == sandbox.OutcomeOK && (!state.StateKept || state.RolledBack) && !engineWasDown, !state.FilesPersist:
		return fmt.Errorf("a stored session's call ended %s with %+v", res.Outcome, state)
	case state.FreshInterpreter:
		l.variable = span{}
	}

	after := ledger{variable: span{l.variable.least, l.variable.most + 1}, file: span{l.file.least, l.file.most + 1}}
	var variable, file int
	if _, err := fmt.Sscanf(string(res.Stdout.Head[:min(len(res.Stdout.Head), 64)]), "counters %d %d;", &variable, &file); err == nil {
		if !l.variable.has(variable-1) || !l.file.has(file-1) {
			return fmt.Errorf("the cell found the variable at %d and the file at %d, not within %v and %v", variable-1, file-1, l.variable, l.file)
		}
		l.variable, l.file = span{variable - 1, variable - 1}, span{file - 1, file - 1}
		after.variable, after.file = span{variable, variable}, span{file, file}
	} else if res.Outcome == sandbox.OutcomeOK {
		return fmt.Errorf("the cell printed %.64q, not its counters", res.Stdout.Head)
	}

	if !state.RolledBack {
		*l = after
	}
	if l.living = state.StateKept; !l.living {
		l.variable = span{}
	}
	return nil
}
