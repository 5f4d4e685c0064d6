package cell

import "github.com/tdewolff/parse/v2/js"

// cursor moves over the tokens of source that the parser has accepted. It has to find
// only where things end, so it steps over whatever is in brackets.
type cursor struct {
	tokens []token
	i      int
}

func (c *cursor) at(offset int) *token { return &c.tokens[min(c.i+offset, len(c.tokens)-1)] }

func (c *cursor) is(kind js.TokenType) bool { return c.at(0).kind == kind }

func (c *cursor) done() bool { return c.is(js.ErrorToken) || c.is(js.CloseBraceToken) }

// next steps over a token, or over a bracketed group.
func (c *cursor) next() { c.i = min(c.at(0).closer+1, len(c.tokens)-1) }

func (c *cursor) accept(kind js.TokenType) bool {
	found := c.is(kind)
	if found {
		c.next()
	}
	return found
}

func (c *cursor) previous() *token { return &c.tokens[max(c.i-1, 0)] }

func (c *cursor) atFunction() bool {
	return c.is(js.FunctionToken) || c.is(js.AsyncToken) && c.at(1).kind == js.FunctionToken && !c.at(1).newline
}

// functionName returns the name of the function or class that starts here, if it has one.
func (c *cursor) functionName() *token {
	offset := 1
	for c.at(offset).kind == js.FunctionToken || c.at(offset).kind == js.MulToken {
		offset++
	}
	if name := c.at(offset); js.IsIdentifierName(name.kind) && name.kind != js.ExtendsToken {
		return name
	}
	return nil
}

// skipFunction steps over a function or a class, to the end of its body.
func (c *cursor) skipFunction() {
	c.accept(js.AsyncToken)
	for c.next(); !c.done(); {
		if c.accept(js.OpenBraceToken) {
			return
		}
		if c.accept(js.ExtendsToken) && (c.atFunction() || c.is(js.ClassToken)) {
			c.skipFunction()
		} else {
			c.next()
		}
	}
}

// skipExpression stops at a comma, a semicolon, a colon that is not a conditional's,
// or where a semicolon is implied.
func (c *cursor) skipExpression() {
	// An arrow function's block, and a++, are whole: a bracket on the next line starts afresh.
	const midway, afterOperand, afterPostfix, afterArrow = 0, 1, 2, 3
	state, conditionals := midway, 0
	for !c.done() && !c.is(js.CommaToken) && !c.is(js.SemicolonToken) {
		t := c.at(0)
		if t.kind == js.ColonToken && conditionals == 0 {
			return
		}
		if t.newline && state != midway && t.kind != js.ColonToken &&
			(!continuesExpression(t.kind) || state == afterArrow || state == afterPostfix && extendsOperand(t.kind)) {
			return
		}
		if c.atFunction() || c.is(js.ClassToken) {
			c.skipFunction()
			state = afterOperand
			continue
		}
		switch {
		case t.kind == js.QuestionToken:
			conditionals++
			state = midway
		case t.kind == js.ColonToken:
			conditionals--
			state = midway
		case t.kind == js.OpenBraceToken && c.previous().kind == js.ArrowToken:
			state = afterArrow
		case (t.kind == js.IncrToken || t.kind == js.DecrToken) && state == afterOperand:
			state = afterPostfix
		case endsOperand(c.tokens[t.closer].kind):
			state = afterOperand
		default:
			state = midway
		}
		c.next()
	}
}

func (c *cursor) skipExpressions() {
	for c.skipExpression(); c.accept(js.CommaToken); {
		c.skipExpression()
	}
}
