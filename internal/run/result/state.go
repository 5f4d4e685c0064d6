package result

import "github.com/plimsoll-sandbox/plimsoll/sandbox"

// Remains says what a call leaves for the next one.
type Remains int

const (
	// Nothing is left: the sandbox was for one call, or it failed, or its session has ended.
	Nothing Remains = iota
	// FilesOnly means that the work directory is there, and the variables are gone.
	FilesOnly
	// Everything means that the variables and the files are as the call left them.
	Everything
	// EarlierState means that the variables and the files are as they were before the call.
	EarlierState
)

// State returns a result's state flags. A model acts on them, so they must be true, and nothing
// else sets them: other code only says what remains.
func State(freshInterpreter bool, remains Remains) sandbox.State {
	return sandbox.State{
		FreshInterpreter: freshInterpreter,
		FilesPersist:     remains != Nothing,
		StateKept:        remains == Everything || remains == EarlierState,
		RolledBack:       remains == EarlierState,
	}
}

// SetRemains changes what a result says is left, as when a later step could not keep it.
func SetRemains(res *sandbox.Result, remains Remains) {
	res.State = State(res.State.FreshInterpreter, remains)
}

// SetFresh is for a lost call, where only the stored state can tell whether there were earlier variables.
func SetFresh(res *sandbox.Result, freshInterpreter bool) {
	res.State.FreshInterpreter = freshInterpreter
}
