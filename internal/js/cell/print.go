package cell

// This file writes out the tokens that the editor has changed.

import (
	"strings"

	"github.com/tdewolff/parse/v2/js"
)

func (e *editor) printToken(out *strings.Builder, t *token, text string) {
	out.WriteString(t.before)
	if !t.removed {
		out.WriteString(text)
	}
	out.WriteString(t.after)
}

// print writes the source with the edits applied. Comments and white space stay as they were.
func (e *editor) print(out *strings.Builder) {
	copied := 0
	for i := range e.tokens {
		if t := &e.tokens[i]; t.removed || t.before != "" || t.after != "" {
			out.Write(e.source[copied:t.start])
			e.printToken(out, t, e.text(t))
			copied = t.end
		}
	}
	out.Write(e.source[copied:])
}

// printMapped is print for esbuild's output, which is all on one line. It puts each token back on the
// line of the cell that it came from, so stack traces need no source map.
func (e *editor) printMapped(out *strings.Builder, mappings []mapping) {
	line := 0
	for i := range e.tokens {
		t := &e.tokens[i]
		at := t.start
		if (t.kind == js.ReturnToken || t.kind == js.ThrowToken) && !endsStatement(e.tokens[i+1].kind) {
			// A line break after these keywords would end the statement, so they go on their value's line.
			at = e.tokens[i+1].start
		}
		for len(mappings) > 1 && mappings[1].offset <= at {
			mappings = mappings[1:]
		}
		var previous token
		if i > 0 {
			previous = e.tokens[i-1]
		}
		mapped := len(mappings) > 0 && mappings[0].offset >= t.start && mappings[0].offset <= at
		if mapped && mappings[0].line > line && mayBreak(previous.kind, t.kind) {
			out.WriteString(strings.Repeat("\n", mappings[0].line-line))
			out.WriteString(strings.Repeat(" ", min(mappings[0].column, 200)))
			line = mappings[0].line
		} else if t.start > previous.end {
			out.WriteByte(' ')
		}
		text := e.text(t)
		if t.untagged {
			// esbuild writes a template's \n as a real line break, which would shift the later lines.
			text = strings.ReplaceAll(text, "\n", `\n`)
		}
		if t.before != "" {
			out.WriteByte(' ')
		}
		line += strings.Count(text, "\n")
		e.printToken(out, t, text)
	}
}

func endsStatement(kind js.TokenType) bool {
	return kind == js.SemicolonToken || kind == js.CloseBraceToken || kind == js.ErrorToken
}

// mayBreak reports whether a line break between two tokens leaves their meaning alone.
func mayBreak(before, after js.TokenType) bool {
	switch before {
	case js.ReturnToken, js.ThrowToken, js.YieldToken, js.AsyncToken, js.BreakToken, js.ContinueToken:
		return false
	}
	isIncrement := after == js.IncrToken || after == js.DecrToken
	isPostfix := isIncrement && endsOperand(before) && before != js.CloseBraceToken
	return after != js.ArrowToken && !isPostfix
}
