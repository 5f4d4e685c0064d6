package sessions

import "github.com/plimsoll-sandbox/plimsoll/sandbox"

// traits are what a manager needs to know of its provider's sandboxes. They are separate
// questions, although [sandbox.Description.Snapshots] answers them all. With checkpoints, the first three are
// false, and depend on each session's stored state.
type traits struct {
	// savesVariables means that a session's stored state has its variables, so that a fork gets them too.
	savesVariables bool
	// rollsBack means that a call whose sandbox fails leaves the variables as they were before it.
	rollsBack bool
	// sleeps means that an idle sandbox can be dropped and brought back with nothing lost.
	sleeps bool
	// sharesBoxes means that a sandbox lives outside this process, where another daemon may be using it.
	sharesBoxes bool
}

func traitsOf(desc *sandbox.Description) traits {
	return traits{
		savesVariables: desc.Snapshots,
		rollsBack:      desc.Snapshots,
		sleeps:         desc.Snapshots,
		sharesBoxes:    !desc.Snapshots,
	}
}
