package cell

import "github.com/tdewolff/parse/v2/js"

// A cursor moves over the tokens of source that the parser has already accepted. It only has to find
// where statements and expressions end, so it steps over whatever is in brackets.
type cursor struct {
	tokens []token
	i      int
}

// at returns the token that is offset tokens ahead. Past the end, it returns the final error token.
func (c *cursor) at(offset int) *token { return &c.tokens[min(c.i+offset, len(c.tokens)-1)] }

func (c *cursor) is(kind js.TokenType) bool { return c.at(0).kind == kind }

// done reports whether the cursor is at the end of the source or of a block.
func (c *cursor) done() bool { return c.is(js.ErrorToken) || c.is(js.CloseBraceToken) }

// next steps over a token, or over a bracketed group.
func (c *cursor) next() { c.i = min(c.at(0).closer+1, len(c.tokens)-1) }

// afterGroup returns the token that follows t or, if t opens a bracket, follows its closer.
func (c *cursor) afterGroup(t *token) *token { return &c.tokens[min(t.closer+1, len(c.tokens)-1)] }

// accept steps over the current token or group if it is of that kind, and reports whether it was.
func (c *cursor) accept(kind js.TokenType) bool {
	found := c.is(kind)
	if found {
		c.next()
	}
	return found
}

func (c *cursor) previous() *token { return &c.tokens[max(c.i-1, 0)] }

func (c *cursor) atFunction() bool {
	if c.is(js.AsyncToken) {
		return c.at(1).kind == js.FunctionToken && !c.at(1).newline
	}
	return c.is(js.FunctionToken)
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
	c.next()
	for !c.done() {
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

// An expressionState says what came just before a token, which decides whether a line break
// there ends the expression.
type expressionState int

const (
	needsOperand expressionState = iota
	afterOperand
	afterPostfix   // As after a++, which cannot be called or indexed.
	afterArrowBody // As after () => {}, which no operator can follow.
)

// impliesSemicolon reports whether automatic semicolon insertion ends an expression before t.
func impliesSemicolon(state expressionState, t *token) bool {
	if !t.newline || state == needsOperand || t.kind == js.ColonToken {
		return false
	}
	return !continuesExpression(t.kind) || state == afterArrowBody || state == afterPostfix && extendsOperand(t.kind)
}

// skipExpression steps over one expression. It stops at a comma, at a semicolon, at a colon
// that is not a conditional's, or where a semicolon is implied.
func (c *cursor) skipExpression() {
	state := needsOperand
	conditionals := 0 // How many question marks still wait for their colon.
	for !c.done() && !c.is(js.CommaToken) && !c.is(js.SemicolonToken) {
		t := c.at(0)
		if t.kind == js.ColonToken && conditionals == 0 {
			return
		}
		if impliesSemicolon(state, t) {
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
			state = needsOperand
		case t.kind == js.ColonToken:
			conditionals--
			state = needsOperand
		case t.kind == js.OpenBraceToken && c.previous().kind == js.ArrowToken:
			state = afterArrowBody
		case (t.kind == js.IncrToken || t.kind == js.DecrToken) && state == afterOperand:
			state = afterPostfix
		case endsOperand(c.tokens[t.closer].kind):
			state = afterOperand
		default:
			state = needsOperand
		}
		c.next()
	}
}

// skipExpressions steps over expressions that are separated by commas.
func (c *cursor) skipExpressions() {
	c.skipExpression()
	for c.accept(js.CommaToken) {
		c.skipExpression()
	}
}
