package cell

import (
	"slices"
	"strings"

	"github.com/tdewolff/parse/v2/js"
)

// hoistedSuffix is added to the name in a top-level function's declaration, so that the plain name
// refers to the global. guest/shared/bindings.js has the same constant.
const hoistedSuffix = "$hoisted"

// An editor rewrites the statements that are outside every function, by marking their tokens.
//
// In its methods, top says that a statement is outside every block too. The values that they
// return are the first tokens of the expression statements that may give the cell's value.
type editor struct {
	cursor
	source []byte
	// functions collects the names of the top-level function declarations.
	functions []string
	// attributes collects those of each import, as an object literal.
	attributes []string
	// opening is code that must come just before the cell's own.
	opening string
	// targets are the names that the cell assigns to, in any scope.
	targets map[string]bool
	// hasEscapes is true if a name may be spelt in two ways, so that targets cannot be trusted to have it.
	hasEscapes bool
	// typed is true if the source was generated from TypeScript.
	typed bool
	// enums has the names of the enums that the cell has declared so far.
	enums map[string]bool
}

func (e *editor) text(t *token) string { return string(e.source[t.start:t.end]) }

// replace puts text in the place of a token. It pads the text, so that later columns do not move.
func replace(t *token, text string) {
	t.removed = true
	t.before += text + strings.Repeat(" ", max(0, t.end-t.start-len(text)))
}

// edit turns declarations into assignments, and makes the script return the cell's value. It also
// points import() and import.meta at the runtime, wherever they are.
func (e *editor) edit() {
	for _, value := range e.statements(true) {
		value.before = "return " + value.before
	}
	for e.i = 0; !e.is(js.ErrorToken); e.i++ {
		t := e.at(0)
		if t.kind != js.ImportToken || t.removed {
			continue
		}
		next := e.at(1)
		switch next.kind {
		case js.DotToken:
			replace(t, runtimeName)
		case js.OpenParenToken:
			after := e.afterGroup(next)
			isMethod := after.kind == js.OpenBraceToken && !after.newline // As in { import() {} }.
			if !isMethod {
				t.before += runtimeName + "."
			}
		}
	}
}

// statements edits up to the end of the source or block, and returns the last statement's values.
func (e *editor) statements(top bool) (values []*token) {
	for !e.done() {
		start := e.i
		if !e.accept(js.SemicolonToken) {
			values = e.statement(top)
		}
		if e.i == start {
			e.next() // Nothing was consumed, and the loop must not stall.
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

// statement edits one statement. Only expressions, blocks, if, try and export can give a value.
func (e *editor) statement(top bool) (values []*token) {
	t := e.at(0)
	switch {
	case t.kind == js.OpenBraceToken:
		return e.block()
	case e.accept(js.SemicolonToken):
	case e.accept(js.IfToken):
		e.next() // The condition.
		values = e.statement(false)
		if e.accept(js.ElseToken) {
			values = append(values, e.statement(false)...)
		}
	case e.accept(js.TryToken):
		values = e.block()
		if e.accept(js.CatchToken) {
			e.accept(js.OpenParenToken)
			values = append(values, e.block()...)
		}
		if e.accept(js.FinallyToken) {
			e.block()
		}
	case e.accept(js.ForToken), e.accept(js.WhileToken), e.accept(js.WithToken):
		e.accept(js.AwaitToken)
		// The prelude has declared a loop's var as a global.
		if t.kind == js.ForToken && e.at(1).kind == js.VarToken {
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
	case js.IsIdentifierName(t.kind) && e.at(1).kind == js.ColonToken: // A label.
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
		e.attributes = append(e.attributes, e.removeClause())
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

// function edits the declaration of a function or a class. At the top level, a class becomes an
// assignment, and a function is renamed so that the prelude can make it a global.
func (e *editor) function(top bool) {
	first := e.at(0)
	name := e.functionName()
	if top && name != nil && first.kind == js.ClassToken {
		e.announce(e.i, []string{e.text(name)})
	}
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
		name.after += hoistedSuffix
		e.functions = append(e.functions, e.text(name))
	}
}

// variables edits a var, let or const statement. If its names are global, it turns `let a = 1, {b} =
// c` into `0,  a = 1, {b} = c`. The "0," keeps a brace from starting a block.
func (e *editor) variables(global bool) {
	keyword := e.at(0)
	start := e.i
	var names []string
	for more := true; more; more = e.is(js.CommaToken) {
		e.next() // The keyword, or a comma.
		name := e.at(0)
		// A pattern's keys and defaults come along, and the runtime passes over them.
		for i := e.i; i <= name.closer; i++ {
			if js.IsIdentifierName(e.tokens[i].kind) {
				names = append(names, e.text(&e.tokens[i]))
			}
		}
		e.next()
		if e.accept(js.EqToken) {
			e.skipExpression()
			e.renewEnum(name)
		} else if global && keyword.kind == js.LetToken {
			e.previous().after += "=void 0"
		}
	}
	if global && keyword.kind != js.VarToken {
		e.announce(start, names)
	}
	if global {
		replace(keyword, "0,")
	}
	if !e.accept(js.SemicolonToken) && global {
		e.previous().after += ";"
	}
}

// announce tells the runtime when the cell reaches the declaration at token i. A declaration has become an
// assignment, so the runtime could not otherwise tell it from one that comes too early. That matters only
// for the names that the cell also assigns to.
func (e *editor) announce(i int, names []string) {
	if !e.hasEscapes {
		names = slices.DeleteFunc(names, func(name string) bool { return !e.targets[name] })
	}
	if len(names) == 0 {
		return
	}
	call := ";" + runtimeName + ".reach?.(" + quote(names) + ");"
	if i == 0 {
		e.opening = call
	} else {
		e.tokens[i-1].after += call // That is usually on the line above, so no column moves.
	}
}

// renewEnum keeps an enum from merging with an earlier cell's of the same name. esbuild writes an enum
// as `var E = (...)(E || {})`, and this removes the `E ||`. A second declaration in the same cell
// still merges, as TypeScript requires.
func (e *editor) renewEnum(name *token) {
	const tailTokens = 7 // ) ( E || { } )
	if !e.typed || e.i < tailTokens || e.enums[e.text(name)] {
		return
	}
	tail := e.tokens[e.i-tailTokens : e.i]
	if string(e.source[tail[0].start:tail[tailTokens-1].end]) == ")("+e.text(name)+"||{})" {
		e.enums[e.text(name)] = true
		tail[2].removed = true
		tail[3].removed = true
	}
}

// removeClause removes an import, or an export that declares nothing. It returns the clause's attributes.
func (e *editor) removeClause() (attributes string) {
	attributes = "{}"
	start := e.i
	e.next()
	isExportList := e.tokens[start].kind == js.ExportToken && e.is(js.OpenBraceToken)
	if isExportList && e.afterGroup(e.at(0)).kind != js.FromToken {
		e.next()
	} else {
		// The clause ends with the module's name, and perhaps attributes. A string after "as" is an alias.
		for !e.done() && (!e.is(js.StringToken) || e.previous().kind == js.AsToken) {
			e.next()
		}
		e.next()
		if e.is(js.WithToken) && e.at(1).kind == js.OpenBraceToken {
			e.next()
			attributes = e.groupText()
			e.next()
		}
	}
	for i := start; i < e.i; i++ {
		replace(&e.tokens[i], "")
	}
	e.tokens[start].before = ";"
	return attributes
}

// groupText returns the bracketed group that starts here, on one line and without its comments.
func (e *editor) groupText() string {
	var text strings.Builder
	for i := e.i; i <= e.at(0).closer; i++ {
		text.WriteString(e.text(&e.tokens[i]))
	}
	return text.String()
}

// export removes the export keyword and keeps the declaration, since every top-level name lasts
// anyway.
func (e *editor) export() []*token {
	if kind := e.at(1).kind; kind == js.OpenBraceToken || kind == js.MulToken {
		e.removeClause()
		return nil
	}
	replace(e.at(0), ";")
	e.next()
	if e.is(js.DefaultToken) {
		replace(e.at(0), "")
		e.next()
		if !e.atFunction() && !e.is(js.ClassToken) {
			first := e.at(0)
			first.before += "0,"
			e.skipExpression()
			return []*token{first}
		}
	}
	return e.statement(true)
}
