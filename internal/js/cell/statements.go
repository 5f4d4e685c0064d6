package cell

import (
	"strings"

	"github.com/tdewolff/parse/v2/js"
)

// hoisted is added to the name of a top-level function's declaration, so that the name
// itself means the global. guest/shared/bindings.js knows it too.
const hoisted = "$hoisted"

// editor rewrites the statements that are outside every function.
type editor struct {
	cursor
	source    []byte
	functions []string
	typed     bool
	enums     map[string]bool
}

func (e *editor) text(t *token) string { return string(e.source[t.start:t.end]) }

// replace keeps the columns of what follows, if text fits.
func replace(t *token, text string) {
	t.removed = true
	t.before += text + strings.Repeat(" ", max(0, t.end-t.start-len(text)))
}

// edit makes declarations into assignments, and returns the cell's value.
func (e *editor) edit() {
	for _, value := range e.statements(true) {
		value.before = "return " + value.before
	}
	for e.i = 0; !e.is(js.ErrorToken); e.i++ {
		if t := e.at(0); t.kind != js.ImportToken || t.removed {
			continue
		} else if next := e.at(1); next.kind == js.DotToken {
			replace(t, runtimeName)
		} else if after := e.tokens[min(next.closer+1, len(e.tokens)-1)]; next.kind == js.OpenParenToken && (after.kind != js.OpenBraceToken || after.newline) {
			t.before += runtimeName + "." // With a body, it would be a method of that name.
		}
	}
}

// statements returns the first token of each expression statement that can be the last to run.
func (e *editor) statements(top bool) (values []*token) {
	for !e.done() {
		start := e.i
		if !e.accept(js.SemicolonToken) {
			values = e.statement(top)
		}
		if e.i == start {
			e.next()
		}
	}
	return values
}

func (e *editor) block() []*token {
	end := e.at(0).closer
	e.i = min(e.i+1, end)
	values := e.statements(false)
	e.i = min(end+1, len(e.tokens)-1)
	return values
}

func (e *editor) statement(top bool) (values []*token) {
	switch t := e.at(0); {
	case t.kind == js.OpenBraceToken:
		return e.block()
	case e.accept(js.SemicolonToken):
	case e.accept(js.IfToken):
		e.next()
		if values = e.statement(false); e.accept(js.ElseToken) {
			values = append(values, e.statement(false)...)
		}
	case e.accept(js.TryToken):
		if values = e.block(); e.accept(js.CatchToken) {
			e.accept(js.OpenParenToken)
			values = append(values, e.block()...)
		}
		if e.accept(js.FinallyToken) {
			e.block()
		}
	case e.accept(js.ForToken), e.accept(js.WhileToken), e.accept(js.WithToken):
		if e.accept(js.AwaitToken); t.kind == js.ForToken && e.at(1).kind == js.VarToken {
			replace(e.at(1), "")
		}
		e.next()
		e.statement(false)
	case e.accept(js.DoToken):
		e.statement(false)
		e.accept(js.WhileToken)
		e.next()
		e.accept(js.SemicolonToken)
	case e.accept(js.SwitchToken):
		e.next()
		e.block()
	case e.accept(js.CaseToken), e.accept(js.DefaultToken):
		e.skipExpressions()
		e.accept(js.ColonToken)
	case js.IsIdentifierName(t.kind) && e.at(1).kind == js.ColonToken:
		e.i += 2
		e.statement(false)
	case e.accept(js.ReturnToken), e.accept(js.ThrowToken), e.accept(js.BreakToken), e.accept(js.ContinueToken), e.accept(js.DebuggerToken):
		if !e.at(0).newline {
			e.skipExpressions()
		}
		e.accept(js.SemicolonToken)
	case e.atFunction(), t.kind == js.ClassToken:
		e.function(top)
	case t.kind == js.VarToken, t.kind == js.ConstToken, t.kind == js.LetToken && startsBinding(e.at(1).kind):
		e.variables(top || t.kind == js.VarToken)
	case t.kind == js.ImportToken && e.at(1).kind != js.OpenParenToken && e.at(1).kind != js.DotToken:
		e.removeClause()
	case t.kind == js.ExportToken:
		return e.export()
	default:
		e.skipExpressions()
		e.accept(js.SemicolonToken)
		return []*token{t}
	}
	return values
}

func startsBinding(kind js.TokenType) bool {
	return js.IsIdentifier(kind) || kind == js.YieldToken || kind == js.OpenBraceToken || kind == js.OpenBracketToken
}

func (e *editor) function(top bool) {
	first, name := e.at(0), e.functionName()
	e.skipFunction()
	switch {
	case !top:
	case name == nil: // It is a default export.
		first.before += "0,"
		e.previous().after += ";"
	case first.kind == js.ClassToken:
		first.before += e.text(name) + "="
		e.previous().after += ";"
	default:
		name.after += hoisted
		e.functions = append(e.functions, e.text(name))
	}
}

// variables turns `let a = 1, {b} = c` into `0,  a = 1, {b} = c`.
func (e *editor) variables(global bool) {
	keyword := e.at(0)
	for more := true; more; more = e.is(js.CommaToken) {
		e.next()
		name := e.at(0)
		if e.next(); e.accept(js.EqToken) {
			e.skipExpression()
			e.renewEnum(name)
		} else if global && keyword.kind == js.LetToken {
			e.previous().after += "=void 0"
		}
	}
	if global {
		replace(keyword, "0,")
	}
	if !e.accept(js.SemicolonToken) && global {
		e.previous().after += ";"
	}
}

// renewEnum keeps an enum from merging with an earlier cell's. esbuild has made it
// var E = (...)(E || {}).
func (e *editor) renewEnum(name *token) {
	if !e.typed || e.i < 7 || e.enums[e.text(name)] {
		return
	}
	if end := e.tokens[e.i-7 : e.i]; string(e.source[end[0].start:end[6].end]) == ")("+e.text(name)+"||{})" {
		e.enums[e.text(name)] = true
		end[2].removed, end[3].removed = true, true
	}
}

// removeClause removes an import, or an export that declares nothing.
func (e *editor) removeClause() {
	start := e.i
	e.next()
	if e.tokens[start].kind == js.ExportToken && e.is(js.OpenBraceToken) && e.tokens[min(e.at(0).closer+1, len(e.tokens)-1)].kind != js.FromToken {
		e.next()
	} else {
		for !e.done() && (!e.is(js.StringToken) || e.previous().kind == js.AsToken) {
			e.next()
		}
		if e.next(); e.is(js.WithToken) && e.at(1).kind == js.OpenBraceToken {
			e.next()
			e.next()
		}
	}
	for i := start; i < e.i; i++ {
		replace(&e.tokens[i], "")
	}
	e.tokens[start].before = ";"
}

// export is accepted and ignored, since every top-level name lasts anyway.
func (e *editor) export() []*token {
	if kind := e.at(1).kind; kind == js.OpenBraceToken || kind == js.MulToken {
		e.removeClause()
		return nil
	}
	replace(e.at(0), ";")
	if e.next(); e.is(js.DefaultToken) {
		replace(e.at(0), "")
		if e.next(); !e.atFunction() && !e.is(js.ClassToken) {
			first := e.at(0)
			first.before += "0,"
			e.skipExpression()
			return []*token{first}
		}
	}
	return e.statement(true)
}
