package mcptool

import (
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// These bound what a notice says about unseen calls, which are those whose results the model never got.
const (
	unseenShown        = 5
	unseenSourceChars  = 120
	unseenChangesBytes = 500
)

// history tracks what a model knows of its session, so that the next result can tell it what it missed.
type history struct {
	// hadResults is true once a result has been delivered to the model.
	hadResults bool
	// expired is true while the model's latest result comes from a session that is gone.
	expired bool
	// mayHaveExpired is true if the session is new, and the model may have had results from another.
	mayHaveExpired bool
	// usedPython and usedJavaScript are true once that interpreter may have had variables.
	usedPython, usedJavaScript bool
	// unseen describes the latest calls whose results were not delivered.
	unseen []string
	// olderUnseen counts the undelivered calls before those.
	olderUnseen int
}

// expire notes that the session is gone. Its unseen calls no longer matter, and neither does the loss
// itself if the model never had a result.
func (h *history) expire() {
	*h = history{hadResults: h.hadResults, expired: h.hadResults}
}

// add notes a call that has ended, and returns the notice for its result, which may be empty. res joins the
// results of the cell.
func (h *history) add(call *toolCall, cell client.Cell, res *sandbox.Result, delivered bool) string {
	notice := joinNonEmpty(" ", h.notice(call, res), rollbackNotice(cell), tooLargeNotice(cell))
	// A new interpreter that could not parse the code is still empty.
	unreadable := res.State.FreshInterpreter && res.Error != nil && res.Error.Name == "SyntaxError"
	if call.Project == nil && !unreadable {
		*h.used(call.Language) = true
	}
	if delivered {
		*h = history{hadResults: true, usedPython: h.usedPython, usedJavaScript: h.usedJavaScript}
		return notice
	}
	h.addUnseen(call.source, cell)
	return notice
}

// addUnseen notes a call whose result the model never got.
func (h *history) addUnseen(source string, cell client.Cell) {
	h.unseen = append(h.unseen, unseenCall(source, cell))
	if len(h.unseen) > unseenShown {
		h.unseen = h.unseen[1:]
		h.olderUnseen++
	}
}

// used returns the flag of a language's interpreter. JavaScript and TypeScript share one.
func (h *history) used(language sandbox.Language) *bool {
	if language == sandbox.LanguagePython {
		return &h.usedPython
	}
	return &h.usedJavaScript
}

func (h *history) notice(call *toolCall, res *sandbox.Result) string {
	var sentences []string
	if h.olderUnseen > 0 {
		sentences = append(sentences, say("unseenOlder", "count", h.olderUnseen))
	}
	sentences = append(sentences, h.unseen...)
	switch {
	case h.expired:
		sentences = append(sentences, say("noticeExpired"))
	case h.mayHaveExpired:
		sentences = append(sentences, say("mcpNewSandbox"))
	case res.State.FreshInterpreter && call.Project == nil && !call.Restart && *h.used(call.Language):
		sentences = append(sentences, say("noticeNewInterpreter"))
	}
	if res.Outcome == sandbox.OutcomeLost {
		sentences = append(sentences, say("noticeLost"), whatWasLost(res.State))
	}
	if onlyDefinesFunction(call.source, res) {
		sentences = append(sentences, say("noticeNotCalled"))
	}
	return strings.Join(sentences, " ")
}

func whatWasLost(state sandbox.State) string {
	switch {
	case !state.FilesPersist:
		return say("lostEverything")
	case state.StateKept:
		return say("lostNothing")
	}
	return say("lostVariables")
}

// unseenCall says how a call's source began, how it ended, and what it changed.
func unseenCall(source string, cell client.Cell) string {
	res := joinResults(cell)
	rollback := rollbackNotice(cell)
	effect := say("unseenVariablesLost")
	switch {
	case rollback != "":
		effect = rollback
	case res.State.RolledBack:
		effect = say("unseenRolledBack")
	case res.State.StateKept:
		effect = say("unseenKept")
	}
	text := say("unseenCall", "source", toJSON(clip(source, unseenSourceChars)), "outcome", res.Outcome, "effect", effect)
	if changes, _ := changesOf(&res, unseenChangesBytes); changes != nil {
		text += " " + say("unseenChanges", "warning", changes.Warning, "calls", strings.Join(changes.Calls, "; "))
	}
	return text
}
