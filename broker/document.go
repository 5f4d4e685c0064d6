package broker

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/lexer"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
)

// This file reads a GraphQL document. It needs no schema, since only root fields and arguments are checked.

// maxTokens bounds the parser's work, and the depth of its recursion.
const maxTokens = 10_000

// A document is a GraphQL document that has been parsed.
type document struct {
	// text is what was parsed, and so what is sent.
	text string
	// roots are the root fields of all its operations.
	roots []rootField
}

type rootField struct {
	// operation is "query", "mutation" or "subscription". name is the field's own name, never its alias.
	operation, name string
}

func (d *document) mutates() bool {
	return slices.ContainsFunc(d.roots, func(f rootField) bool { return f.operation == "mutation" })
}

func notValid(problem string) *apicall.Error {
	return apicall.Fail(apicall.CodeRequest, "the GraphQL is not valid: %.200s", problem)
}

func parseDocument(source string) (*document, *apicall.Error) {
	text, err := withoutComments(source)
	if err != nil {
		return nil, notValid(err.Error())
	}
	parsed, err := parser.ParseQueryWithTokenLimit(&ast.Source{Name: "query", Input: text}, maxTokens)
	if err != nil {
		return nil, notValid(err.Error())
	}
	if len(parsed.Operations) == 0 {
		return nil, notValid("it has no operation")
	}
	walk := rootWalk{fragments: map[string]ast.SelectionSet{}, visited: map[fragmentUse]bool{}}
	for _, fragment := range parsed.Fragments {
		if _, repeated := walk.fragments[fragment.Name]; repeated {
			return nil, notValid("two fragments are named " + fragment.Name)
		}
		walk.fragments[fragment.Name] = fragment.SelectionSet
	}
	for _, operation := range parsed.Operations {
		// Every operation has this field. With it, even one that selects nothing but a cycle is checked.
		walk.roots = append(walk.roots, rootField{string(operation.Operation), "__typename"})
		if failure := walk.add(string(operation.Operation), operation.SelectionSet); failure != nil {
			return nil, failure
		}
	}
	return &document{text: text, roots: walk.roots}, nil
}

// tokensOf splits a document into its tokens, comments included.
func tokensOf(source string) (tokens []lexer.Token, _ error) {
	reader := lexer.New(&ast.Source{Name: "query", Input: source})
	for {
		token, err := reader.ReadToken()
		if err != nil || token.Kind == lexer.EOF {
			return tokens, err
		}
		tokens = append(tokens, token)
	}
}

// withoutComments drops a document's comments, and makes its block strings ordinary ones. Parsers disagree
// about where those two end, and so about what is code.
func withoutComments(source string) (string, error) {
	if !strings.Contains(source, "#") && !strings.Contains(source, `"""`) {
		return source, nil
	}
	tokens, err := tokensOf(source)
	if err != nil {
		return "", err
	}
	characters := []rune(source) // The lexer counts in these.
	var out strings.Builder
	copied := 0
	for _, token := range tokens {
		if token.Kind != lexer.Comment && token.Kind != lexer.BlockString {
			continue
		}
		out.WriteString(string(characters[copied:token.Pos.Start]))
		copied = token.Pos.End
		if token.Kind == lexer.BlockString {
			quoted, _ := json.Marshal(token.Value) // A JSON string is a GraphQL string too.
			out.WriteString(" " + string(quoted) + " ")
		}
	}
	return out.String() + string(characters[copied:]), nil
}

// A rootWalk collects root fields, through any depth of fragments.
type rootWalk struct {
	fragments map[string]ast.SelectionSet
	// visited keeps a fragment from being walked twice for one kind of operation. That ends a cycle too.
	visited map[fragmentUse]bool
	roots   []rootField
}

// A fragmentUse is a fragment's name, and the kind of operation that spreads it.
type fragmentUse struct{ operation, fragment string }

func (w *rootWalk) add(operation string, selections ast.SelectionSet) (failure *apicall.Error) {
	for _, selection := range selections {
		switch selection := selection.(type) {
		case *ast.Field:
			w.roots = append(w.roots, rootField{operation, selection.Name})
		case *ast.InlineFragment:
			failure = w.add(operation, selection.SelectionSet)
		case *ast.FragmentSpread:
			failure = w.spread(operation, selection.Name)
		}
		if failure != nil {
			return failure
		}
	}
	return nil
}

func (w *rootWalk) spread(operation, name string) *apicall.Error {
	selections, defined := w.fragments[name]
	if !defined {
		return notValid("there is no fragment named " + name)
	}
	use := fragmentUse{operation, name}
	if w.visited[use] {
		return nil
	}
	w.visited[use] = true
	return w.add(operation, selections)
}

// checkArguments holds a document's arguments, and the fields of its input objects, to the bound parameters.
// Each of those is a name and a colon inside parentheses.
func (b boundParams) checkArguments(doc *document, variables map[string]json.RawMessage) *apicall.Error {
	if len(b) == 0 {
		return nil
	}
	tokens, _ := tokensOf(doc.text) // It has been parsed, so it ends in a brace.
	depth := 0
	for i, token := range tokens {
		switch token.Kind { //nolint:exhaustive // No other token matters.
		case lexer.ParenL:
			depth++
		case lexer.ParenR:
			depth--
		case lexer.Colon:
			declaresVariable := depth > 0 && tokens[i-2].Kind == lexer.Dollar
			if depth == 0 || declaresVariable || !b.isMentionedBy(tokens[i-1].Value) {
				continue
			}
			if failure := b.checkField(tokens[i-1].Value, argumentText(tokens[i+1:], variables)); failure != nil {
				return failure
			}
		}
	}
	return nil
}

// argumentText returns the string or integer that tokens start with, or that is in the variable which they name.
func argumentText(tokens []lexer.Token, variables map[string]json.RawMessage) string {
	first := tokens[0]
	if first.Kind == lexer.String || first.Kind == lexer.Int {
		return first.Value
	}
	if first.Kind != lexer.Dollar {
		return ""
	}
	// A variable that was not given has no value here, whatever its default.
	return scalarText(variables[tokens[1].Value])
}
