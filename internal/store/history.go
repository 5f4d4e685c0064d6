package store

import "math"

// A History lists the earlier states that a session keeps. While it lists any, the store keeps each part that a
// commit replaces or removes, with its chunks, and charges for them as before. It lets go of those that were
// replaced before the oldest state.
type History struct {
	// States are sorted oldest first. One that [Store.DropEarlier] has dropped is not read back.
	States []State
	// Present says what is known of the variables that the latest record left.
	Present Variables
}

// A State is how one record left a session.
type State struct {
	Sequence uint64
	// Version and PartsSum are those that the session's row had then.
	Version   int64
	PartsSum  []byte
	Variables Variables
}

// Variables says whether a state can be brought back with its variables.
type Variables byte

const (
	// VariablesKept means, for an earlier state, that its parts have them all. For the present state it means only
	// that there may be some.
	VariablesKept Variables = iota
	// VariablesNone means that there were none.
	VariablesNone
	// VariablesLost means that the parts lack some.
	VariablesLost
)

// OldestVersion returns the oldest version whose parts are needed. If there are no earlier states, it is later than
// any version.
func (h History) OldestVersion() int64 {
	if len(h.States) == 0 {
		return math.MaxInt64
	}
	return h.States[0].Version
}

// Since returns the history without the states that are older than a version.
func (h History) Since(version int64) History {
	for len(h.States) > 0 && h.States[0].Version < version {
		h.States = h.States[1:]
	}
	if len(h.States) == 0 {
		h.States = nil
	}
	return h
}

// An Account is whose sessions something applies to: an owner's, or with User, one of its end users'.
type Account struct{ Owner, User string }
