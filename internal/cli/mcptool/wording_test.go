package mcptool

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
)

// The compiler cannot check the names that say is given, so this test does.
func TestEverySentenceIsUsedWithItsPlaceholders(t *testing.T) {
	used := map[string]bool{}
	for _, args := range callsOfSay() {
		name := args[0]
		used[name] = true
		sentence, found := wording()[name]
		if !found {
			t.Errorf("wording.json has no sentence %q", name)
			continue
		}
		var given []string
		for pair := range slices.Chunk(args[1:], 2) {
			if len(pair) == 2 {
				given = append(given, "{{"+pair[0]+"}}")
			}
		}
		wanted := regexp.MustCompile(`\{\{\w+\}\}`).FindAllString(sentence, -1)
		if !slices.Equal(given, wanted) {
			t.Errorf("%s is given %q, and has %q", name, given, wanted)
		}
	}
	for name := range wording() {
		if !used[name] && !strings.HasPrefix(name, "sdk") {
			t.Errorf("the sentence %q is not used", name)
		}
	}
}

// callsOfSay returns the source of each call's arguments, without the quotes of string literals.
func callsOfSay() (calls [][]string) {
	for _, path := range Must(filepath.Glob("*.go")) {
		for node := range ast.Preorder(Must(parser.ParseFile(token.NewFileSet(), path, nil, 0))) {
			call, isCall := node.(*ast.CallExpr)
			if !isCall || types.ExprString(call.Fun) != "say" {
				continue
			}
			var args []string
			for _, arg := range call.Args {
				args = append(args, strings.Trim(types.ExprString(arg), `"`))
			}
			calls = append(calls, args)
		}
	}
	return calls
}
