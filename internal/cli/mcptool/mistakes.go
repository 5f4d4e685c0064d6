package mcptool

import (
	"regexp"
	"slices"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file recognises two mistakes that a result alone would not explain to a model.

var (
	anonymousFunction = regexp.MustCompile(`^\[(Async)?Function \(anonymous\)\]$`)
	exportedFunction  = regexp.MustCompile(`(?m)^export default (?:async )?function\b ?([\w$]*)`)
)

// onlyDefinesFunction reports whether the code is a function that nothing called. Other tools call a function that
// the code gives them, so a model may write one and expect it to run.
func onlyDefinesFunction(source string, res *sandbox.Result) bool {
	if res.Outcome != sandbox.OutcomeOK || res.Stdout.TotalBytes > 0 || len(res.Displays) > 0 {
		return false
	}
	if res.Value != "" {
		return anonymousFunction.MatchString(res.Value)
	}
	match := exportedFunction.FindStringSubmatch(source)
	return match != nil && (match[1] == "" || strings.Count(source, match[1]+"(") <= 1)
}

// signsOfOtherLanguage are the errors that code in another language tends to give.
var signsOfOtherLanguage = []string{"SyntaxError", "ReferenceError", "NameError"}

// withLanguageHint adds to such an error that the code was read in the default language, if it was.
func withLanguageHint(res sandbox.Result, call *toolCall) sandbox.Result {
	if call.defaulted && res.Error != nil && slices.Contains(signsOfOtherLanguage, res.Error.Name) {
		hinted := *res.Error
		hinted.Stack = joinNonEmpty("\n", hinted.Stack, say("errorReadAs", "language", call.Language))
		res.Error = &hinted
	}
	return res
}
