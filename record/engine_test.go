package record_test

import (
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
)

// The examples need the engine. Tests run before examples, and this one fetches the engine into the
// cache if it is neither there nor built in.
func TestTheExamplesHaveAnEngine(t *testing.T) { testkit.Wasm(t, wasm.Config{}) }
