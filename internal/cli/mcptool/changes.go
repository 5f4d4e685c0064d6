package mcptool

import (
	"slices"
	"strconv"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// changePathChars is how much of an API call's path is shown.
const changePathChars = 200

// apiChanges lists the API calls with which a failed or rolled-back cell may have changed data, so
// that a model does not make them twice.
type apiChanges struct {
	Warning string   `json:"warning"`
	Calls   []string `json:"calls"`
	// Omitted counts the calls that did not fit. They came from the middle of the list.
	Omitted int `json:"omitted,omitempty"`
}

// changesOf lists as many of a result's changing API calls as fit in budget bytes, and reports how
// many bytes they took. The warning is given even if none fits. It returns nil if there were none.
func changesOf(res *sandbox.Result, budget int) (_ *apiChanges, spent int) {
	var lines []string
	for _, call := range res.Calls {
		if call.Sent && call.Changes {
			lines = append(lines, callLine(call))
		}
	}
	if len(lines) == 0 {
		return nil, 0
	}

	// Lines are taken from each end in turn, because the last calls show how far a loop got.
	fromStart, fromEnd := 0, 0
	for fromStart+fromEnd < len(lines) {
		next, taken := lines[fromStart], &fromStart
		if fromEnd < fromStart {
			next, taken = lines[len(lines)-1-fromEnd], &fromEnd
		}
		if spent+len(next) > budget {
			break
		}
		spent += len(next)
		*taken++
	}

	calls := say("changesOneCall")
	if len(lines) > 1 {
		calls = say("changesSeveralCalls", "count", len(lines))
	}
	return &apiChanges{
		Warning: say("changesWarning", "calls", calls),
		Omitted: len(lines) - fromStart - fromEnd,
		Calls:   slices.Delete(lines, fromStart, len(lines)-fromEnd),
	}, spent
}

func callLine(call sandbox.BrokeredCall) string {
	status := say("changesNoAnswer")
	if call.Status != 0 {
		status = strconv.Itoa(call.Status)
	}
	path := clip(call.Path, changePathChars)
	return say("changesCall", "grant", call.Grant, "method", call.Method, "path", path, "status", status)
}
