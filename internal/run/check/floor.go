package check

import (
	"context"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A floor is the weakest isolation tier that code may run at. A request, its session and the
// daemon's operator can each set one, and this file is where every one of them is enforced.

// Floor refuses unless the provider runs code at or above floor.
func Floor(desc *sandbox.Description, floor sandbox.Isolation) error {
	return checkFloor(desc, floor, "the floor")
}

type operatorFloorKey struct{}

// WithOperatorFloor returns a context whose calls must also meet the floor of the daemon's operator.
func WithOperatorFloor(ctx context.Context, floor sandbox.Isolation) context.Context {
	return context.WithValue(ctx, operatorFloorKey{}, floor)
}

// OperatorFloor is like [Floor], for the floor that [WithOperatorFloor] put in ctx. Without one it refuses nothing.
func OperatorFloor(ctx context.Context, desc *sandbox.Description) error {
	floor, ok := ctx.Value(operatorFloorKey{}).(sandbox.Isolation)
	if !ok {
		return nil
	}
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
