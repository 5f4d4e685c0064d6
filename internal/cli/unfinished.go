package cli

import (
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/js/cell"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// unfinished reports whether a prompt should ask for another line of a cell.
func unfinished(code string, language sandbox.Language) bool {
	if language != sandbox.LanguagePython {
		return cell.Unfinished(code, language == sandbox.LanguageTypeScript)
	}
	return unfinishedPython(code)
}

// unfinishedPython follows Python's own prompt: a cell goes on while a bracket or a triple quote is
// open, after a backslash, and in a block until an empty line.
func unfinishedPython(code string) bool {
	depth := 0                              // Of open brackets.
	inBlock := strings.HasPrefix(code, "@") // A decorator starts a block too.
	var last byte                           // The last that is neither white space nor in a comment.
	for i := 0; i < len(code); i++ {
		switch code[i] {
		case '#':
			// Skip to the end of the comment's line.
			i += strings.IndexByte(code[i:]+"\n", '\n') - 1
			continue
		case '"', '\'':
			quote := code[i : i+1]
			if triple := strings.Repeat(quote, 3); strings.HasPrefix(code[i:], triple) {
				quote = triple
			}
			for i += len(quote); i < len(code) && !strings.HasPrefix(code[i:], quote); i++ {
				if code[i] == '\\' {
					i++
				}
			}
			if i >= len(code) {
				// The string is not closed. Only one in triple quotes can go on in the next line.
				return len(quote) == 3
			}
			i += len(quote) - 1
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth--
		case '\n':
			inBlock = inBlock || last == ':' && depth == 0
			continue
		case ' ', '\t':
			continue
		}
		last = code[i]
	}
	blockIsOpen := (inBlock || last == ':') && !strings.HasSuffix(code, "\n")
	return depth > 0 || last == '\\' || blockIsOpen
}
