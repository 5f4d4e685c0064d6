package cell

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

// print writes the edited tokens with all that stood between them.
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

// printAt writes generated code, which is all on one line, with each token back on the
// line that it came from. Stack traces then need no source map.
func (e *editor) printAt(out *strings.Builder, places []place) {
	line := 0
	for i := range e.tokens {
		t := &e.tokens[i]
		at := t.start
		if (t.kind == js.ReturnToken || t.kind == js.ThrowToken) && !isEnd(e.tokens[i+1].kind) {
			at = e.tokens[i+1].start // No line may break after it, so it goes where its value is.
		}
		for len(places) > 1 && places[1].offset <= at {
			places = places[1:]
		}
		var previous token
		if i > 0 {
			previous = e.tokens[i-1]
		}
		if len(places) > 0 && places[0].offset >= t.start && places[0].offset <= at && places[0].line > line && mayBreak(previous.kind, t.kind) {
			out.WriteString(strings.Repeat("\n", places[0].line-line) + strings.Repeat(" ", min(places[0].column, 200)))
			line = places[0].line
		} else if t.start > previous.end {
			out.WriteByte(' ')
		}
		text := e.text(t)
		if t.untagged {
			text = strings.ReplaceAll(text, "\n", `\n`) // esbuild wrote the escape as a line break.
		}
		if t.before != "" {
			out.WriteByte(' ')
		}
		line += strings.Count(text, "\n")
		e.printToken(out, t, text)
	}
}

func isEnd(kind js.TokenType) bool {
	return kind == js.SemicolonToken || kind == js.CloseBraceToken || kind == js.ErrorToken
}

// mayBreak reports whether a line break between two tokens leaves their meaning alone.
func mayBreak(before, after js.TokenType) bool {
	switch before {
	case js.ReturnToken, js.ThrowToken, js.YieldToken, js.AsyncToken, js.BreakToken, js.ContinueToken:
		return false
	}
	return after != js.ArrowToken && (after != js.IncrToken && after != js.DecrToken || !endsOperand(before) || before == js.CloseBraceToken)
}
