package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// addToCounters starts every cell of a session. One counter is a variable, the other a file's size.
const addToCounters = `globalThis.counter = (globalThis.counter ?? 0) + 1;
require("fs").appendFileSync("counter", "x");
console.log("counters " + counter + " " + require("fs").statSync("counter").size + ";");
`

// bounds are the lowest and highest values that a counter may have. They widen when a cell stops before it
// has printed the counters, since it may or may not have incremented them.
type bounds struct{ min, max int }

func (s bounds) contains(n int) bool { return s.min <= n && n <= s.max }

// A ledger is what a session's counters must be, if the state flags of all its results so far were
// truthful.
type ledger struct {
	variable, file bounds
	// interpreterKept is the StateKept flag of the last result.
	interpreterKept bool
}

// apply checks a result against the ledger, and then updates the ledger. If the engine has been down since
// the previous call, the interpreter may have been lost, as long as the result says so.
func (l *ledger) apply(res *sandbox.Result, engineWasDown bool) error {
	state := res.State
	// A lost call may never have reached an interpreter.
	lost := res.Outcome == sandbox.OutcomeLost
	okButNotKept := res.Outcome == sandbox.OutcomeOK && (!state.StateKept || state.RolledBack)
	switch {
	case state.FreshInterpreter && l.variable.min > 0 && !engineWasDown:
		return errors.New("the variables went between two calls, after stateKept")
	case !state.FreshInterpreter && !l.interpreterKept && !lost:
		return errors.New("freshInterpreter is false, but no interpreter was kept")
	case okButNotKept && !engineWasDown, !state.FilesPersist:
		return fmt.Errorf("a stored session's call ended %s with %+v", res.Outcome, state)
	case state.FreshInterpreter:
		l.variable = bounds{}
	}

	// after is the ledger if this cell's changes were kept. Until its output is read, each counter may or may
	// not have been incremented.
	after := ledger{
		variable: bounds{l.variable.min, l.variable.max + 1},
		file:     bounds{l.file.min, l.file.max + 1},
	}
	var variable, file int
	printed := string(res.Stdout.Head[:min(len(res.Stdout.Head), 64)])
	if _, err := fmt.Sscanf(printed, "counters %d %d;", &variable, &file); err == nil {
		if !l.variable.contains(variable-1) || !l.file.contains(file-1) {
			return fmt.Errorf("the cell found the variable at %d and the file at %d, not within %v and %v", variable-1, file-1, l.variable, l.file)
		}
		// The output also shows exactly what the counters were before, which a rollback returns to.
		l.variable = bounds{variable - 1, variable - 1}
		l.file = bounds{file - 1, file - 1}
		after.variable = bounds{variable, variable}
		after.file = bounds{file, file}
	} else if res.Outcome == sandbox.OutcomeOK {
		return fmt.Errorf("the cell printed %.64q, not its counters", res.Stdout.Head)
	}

	// No flag says that a session went back to its stored files when it lost its box. Its error does.
	filesReverted := res.Error != nil && strings.HasSuffix(res.Error.Message, "the files are as they were before this call")
	if !state.RolledBack && !filesReverted {
		*l = after
	}
	l.interpreterKept = state.StateKept
	if !l.interpreterKept {
		l.variable = bounds{}
	}
	return nil
}
