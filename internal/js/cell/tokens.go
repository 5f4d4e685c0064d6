package cell

import (
	"errors"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"
)

// A token is a piece of the source, with the edits to make to it. The parser's tree has no positions,
// so the rewriter edits tokens instead, which also keeps every line where it was.
type token struct {
	kind       js.TokenType
	start, end int
	// newline is true if a line ends between this token and the one before.
	newline bool
	// closer is the index of the token that closes this bracket. For any other token it is its own index.
	closer int
	// untagged marks a piece of a template literal that has no tag, so no code can see its raw text.
	untagged bool

	// before and after are printed around the token. If removed is set, the token itself is not printed.
	before, after string
	removed       bool
}

var errUnbalanced = errors.New("unbalanced brackets")

// tokenize splits source into tokens, the last of which is an error token. Only a parser can tell a
// regular expression from a division, so regexps has the offsets at which the parser found one.
func tokenize(source []byte, regexps map[int]bool) ([]token, error) {
	lexer := js.NewLexer(parse.NewInputBytes(source))
	tokens := make([]token, 0, len(source)/3+1)
	var open []int // The indices of the brackets that are not closed yet.
	offset := 0
	newline := false
	for {
		kind, text := lexer.Next()
		if (kind == js.DivToken || kind == js.DivEqToken) && regexps[offset] {
			kind, text = lexer.RegExp()
		}
		t := token{
			kind:    kind,
			start:   offset,
			end:     offset + len(text),
			newline: newline,
			closer:  len(tokens),
		}
		offset = t.end
		switch kind {
		case js.WhitespaceToken, js.CommentToken:
			continue
		case js.LineTerminatorToken, js.CommentLineTerminatorToken:
			newline = true
			continue
		case js.ErrorToken:
			if len(open) > 0 || t.start != len(source) {
				return nil, errUnbalanced
			}
			return append(tokens, t), nil
		case js.OpenBraceToken, js.OpenParenToken, js.OpenBracketToken, js.TemplateStartToken:
			open = append(open, len(tokens))
		case js.CloseBraceToken, js.CloseParenToken, js.CloseBracketToken, js.TemplateMiddleToken, js.TemplateEndToken:
			if len(open) == 0 {
				return nil, errUnbalanced
			}
			opener := &tokens[open[len(open)-1]]
			t.untagged = opener.untagged
			if kind != js.TemplateMiddleToken {
				opener.closer = len(tokens)
				open = open[:len(open)-1]
			}
		}
		n := len(tokens)
		afterDot := n > 0 && (tokens[n-1].kind == js.DotToken || tokens[n-1].kind == js.OptChainToken)
		if afterDot && js.IsIdentifierName(kind) {
			t.kind = js.IdentifierToken // A property may be named like a keyword.
		}
		if kind == js.TemplateToken || kind == js.TemplateStartToken {
			t.untagged = n == 0 || !endsOperand(tokens[n-1].kind)
		}
		tokens = append(tokens, t)
		newline = false
	}
}

// endsOperand reports whether a token can be the last of an operand.
func endsOperand(kind js.TokenType) bool {
	switch kind {
	case js.CloseBraceToken, js.CloseParenToken, js.CloseBracketToken, js.TemplateToken, js.TemplateEndToken,
		js.StringToken, js.RegExpToken, js.PrivateIdentifierToken,
		js.ThisToken, js.SuperToken, js.NullToken, js.TrueToken, js.FalseToken, js.YieldToken:
		return true
	}
	return js.IsIdentifier(kind) || js.IsNumeric(kind)
}

// extendsOperand reports whether a token binds to what is before it as a call or an index does.
func extendsOperand(kind js.TokenType) bool {
	return kind == js.OpenParenToken || kind == js.OpenBracketToken || kind == js.TemplateToken || kind == js.TemplateStartToken
}

// continuesExpression reports whether a token on a new line goes on with the operand
// before it. If not, a semicolon is implied.
func continuesExpression(kind js.TokenType) bool {
	switch kind {
	case js.OpenBraceToken, js.NotToken, js.BitNotToken, js.IncrToken, js.DecrToken:
		return false
	case js.InToken, js.InstanceofToken:
		return true
	}
	return js.IsPunctuator(kind) || js.IsOperator(kind) || extendsOperand(kind)
}
