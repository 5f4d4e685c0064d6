package replay

import (
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func TestOnlyTheNumberOfACellMayDiffer(t *testing.T) {
	failedAt := func(place string) *sandbox.Result {
		res := &sandbox.Result{Outcome: sandbox.OutcomeError, Error: &sandbox.GuestError{Name: "Error", Stack: "at " + place}}
		res.Record = record.Seal(&sandbox.Request{}, res, record.Chain{})
		return res
	}
	for place, same := range map[string]bool{"cell-1:2:3": true, "cell-12:2:3": true, "cell-12:3:3": false, "other-1:2:3": false} {
		if got := difference(failedAt("cell-1:2:3"), failedAt(place)); (got == "") != same {
			t.Errorf("%s: got %q", place, got)
		}
	}
}
