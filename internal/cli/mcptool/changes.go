package mcptool

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// apiChanges are the changing API calls of a cell that did not end well, so that a model does not make them twice.
type apiChanges struct {
	Warning string   `json:"warning"`
	Calls   []string `json:"calls"`
	Omitted int      `json:"omitted,omitempty"`
}

// changesOf gives the warning whatever the budget, and nil if there were no such calls.
func changesOf(res *sandbox.Result, budget int) (_ *apiChanges, spent int) {
	var lines []string
	for _, call := range res.Calls {
		if !call.Sent || !call.Changes {
			continue
		}
		status := "no answer, may have taken effect"
		if call.Status != 0 {
			status = strconv.Itoa(call.Status)
		}
		lines = append(lines, fmt.Sprintf("%s: %s %s -> %s", call.Grant, call.Method, clip(call.Path, 200), status))
	}
	if len(lines) == 0 {
		return nil, 0
	}

	// Both ends are kept, since the last calls show how far a loop got.
	head, tail := 0, 0
	for head+tail < len(lines) {
		next, end := lines[head], &head
		if tail < head {
			next, end = lines[len(lines)-1-tail], &tail
		}
		if spent+len(next) > budget {
			break
		}
		spent += len(next)
		*end++
	}
	count := "1 API call that changes"
	if len(lines) > 1 {
		count = fmt.Sprintf("%d API calls that change", len(lines))
	}
	return &apiChanges{
		Warning: "This code had already sent " + count + " data. API calls are not undone, even by a rollback. Check what took effect before you send any again.",
		Omitted: len(lines) - head - tail,
		Calls:   slices.Delete(lines, head, len(lines)-tail),
	}, spent
}
