package cell

// This file gets the parser to accept what a cell may have and a module may not.

import (
	"errors"
	"regexp"
	"strings"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"
)

// returnWord matches each whole word that contains "return".
var returnWord = regexp.MustCompile(`[\w$#[:^ascii:]]*return[\w$[:^ascii:]]*`)

// withoutReturns returns a copy of source that the parser accepts even if it has a top-level return,
// which the parser forbids in a module. Each return becomes a word of the same length that may stand
// anywhere, so the offsets in the copy still hold for source.
func withoutReturns(source []byte) []byte {
	changed := append(make([]byte, 0, len(source)+1), source...)
	for _, at := range returnWord.FindAllIndex(source, -1) {
		if at[1]-at[0] != len("return") {
			continue
		}
		if bareReturn.Match(source[at[0]:]) {
			copy(changed[at[0]:], "RETURN") // A throw needs a value, but an identifier can stand alone.
		} else {
			copy(changed[at[0]:], "throw ")
		}
	}
	return changed
}

// simpleParameters matches the start of a function whose parameters are plain names. Its group is those names.
var simpleParameters = regexp.MustCompile(`\bfunction\b[\s*\w$]*\(([\w$\s,]*)\)`)

// withoutParameters returns a copy of source in which such parameters are blank. Outside strict mode they may repeat
// a name, which the parser forbids. The engine still refuses them where it must.
func withoutParameters(source []byte) []byte {
	changed := append(make([]byte, 0, len(source)+1), source...)
	for _, at := range simpleParameters.FindAllSubmatchIndex(source, -1) {
		for i := at[2]; i < at[3]; i++ {
			if changed[i] != '\n' {
				changed[i] = ' '
			}
		}
	}
	return changed
}

// parseLeniently parses source, or a copy of it without what only this parser refuses. It returns what it parsed.
func parseLeniently(source []byte) (ast *js.AST, parsed []byte, err error) {
	remedies := map[string]func([]byte) []byte{
		"unexpected return":         withoutReturns,
		"has already been declared": withoutParameters,
	}
	parsed = source
	for {
		ast, err = js.Parse(parse.NewInputBytes(parsed), js.Options{})
		failure, failed := errors.AsType[*parse.Error](err)
		if !failed {
			return ast, parsed, err
		}
		untried := len(remedies)
		for complaint, remedy := range remedies {
			if strings.Contains(failure.Message, complaint) {
				parsed = remedy(parsed)
				delete(remedies, complaint)
			}
		}
		if len(remedies) == untried {
			return nil, nil, err
		}
	}
}
