package check

import (
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A floor is the weakest isolation tier that code may run at. A request, its session and the
// daemon's operator can each set one, and this file is where every one of them is enforced.

// Floor refuses unless the provider runs code at or above floor.
func Floor(desc *sandbox.Description, floor sandbox.Isolation) error {
	return checkFloor(desc, floor, "the floor")
}

// OperatorFloor is [Floor] for the floor that a daemon's operator has set, and says so in its refusal.
func OperatorFloor(desc *sandbox.Description, floor sandbox.Isolation) error {
	return checkFloor(desc, floor, "the operator's floor")
}

func checkFloor(desc *sandbox.Description, floor sandbox.Isolation, name string) error {
	switch {
	case floor < sandbox.IsolationNone || floor > sandbox.IsolationVM:
		return invalid("unknown floor %s", floor)
	case desc.Isolation == sandbox.IsolationNone:
		return sandbox.Refuse(sandbox.ReasonEnvironment,
			"the %s provider runs nothing: set SANDBOX_PROVIDER to choose one", desc.Provider)
	case desc.Isolation < floor:
		return sandbox.Refuse(sandbox.ReasonIsolation,
			"%s is %s, but the %s provider gives only %s isolation", name, floor, desc.Provider, desc.Isolation)
	}
	return nil
}
