package mcptool

import (
	"fmt"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	unseenShown        = 5
	unseenSourceChars  = 120
	unseenChangesBytes = 500
)

// history is what a model has been told of its session, so that it can be told the rest.
type history struct {
	// hadResults is true once the model has one, and expired while its newest is of a session that is gone.
	hadResults, expired bool
	// unseen describes the newest calls whose results were not delivered, and older counts the others.
	unseen []string
	older  int
}

func (h *history) expire() { *h = history{hadResults: h.hadResults, expired: h.hadResults} }

// add takes a call that has ended, and returns the notice for its result.
func (h *history) add(source string, res *sandbox.Result, delivered bool) string {
	var sentences []string
	if h.older > 0 {
		sentences = append(sentences, fmt.Sprintf("%d older calls are missing from your history.", h.older))
	}
	sentences = append(sentences, h.unseen...)
	switch {
	case h.expired:
		sentences = append(sentences, "The sandbox expired before this call. The variables and files of earlier calls are gone.")
	case res.State.FreshInterpreter && res.Record.Sequence > 1:
		sentences = append(sentences, "This call started in a new interpreter for its language, without the variables of earlier calls. The files were kept.")
	}
	if res.Outcome == sandbox.OutcomeLost {
		sentences = append(sentences, "The sandbox failed during this call. Some or all of the code may have run, and it was not run again.", whatIsLeft(res.State))
	}

	if delivered {
		*h = history{hadResults: true}
	} else if h.unseen = append(h.unseen, unseenCall(source, res)); len(h.unseen) > unseenShown {
		h.unseen, h.older = h.unseen[1:], h.older+1
	}
	return strings.Join(sentences, " ")
}

func whatIsLeft(state sandbox.State) string {
	switch {
	case !state.FilesPersist:
		return "All variables and files are gone."
	case state.StateKept:
		return "Variables and files are as they were before this call."
	}
	return "All variables are gone. Files are as they were before this call."
}

func unseenCall(source string, res *sandbox.Result) string {
	effect := "The variables were lost with it."
	switch {
	case res.State.RolledBack:
		effect = "Its changes to variables and files were undone."
	case res.State.StateKept:
		effect = "What it had done to variables and files was kept."
	}
	text := fmt.Sprintf("An earlier call has no result in your history: %s. Its outcome was %s. %s", toJSON(clip(source, unseenSourceChars)), res.Outcome, effect)
	if changes, _ := changesOf(res, unseenChangesBytes); changes != nil {
		text += fmt.Sprintf(" %s They include %s.", changes.Warning, strings.Join(changes.Calls, "; "))
	}
	return text
}
