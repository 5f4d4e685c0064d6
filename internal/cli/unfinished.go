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
	// As at Python's own prompt, a block goes on until an empty line.
	depth, inBlock, last := 0, strings.HasPrefix(code, "@"), byte(0)
	for i := 0; i < len(code); i++ {
		switch c := code[i]; c {
		case '#':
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
	return depth > 0 || last == '\\' || (inBlock || last == ':') && !strings.HasSuffix(code, "\n")
}
