package rules

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"
	"testing"
)

// styleFault returns what is wrong with a node, or nothing.
func styleFault(node ast.Node) string {
	const hidden = "a clause may only set variables that its condition uses: give this statement a line of its own"
	switch node := node.(type) {
	case *ast.IfStmt:
		if node.Init != nil && !feeds(node.Init, node.Cond) {
			return hidden
		}
	case *ast.SwitchStmt:
		if node.Init != nil {
			return "give the statement in this switch a line of its own"
		}
	case *ast.AssignStmt:
		if len(node.Rhs) > 1 && !allVariables(node.Lhs) && !isSwap(node) {
			return "assign each field on a line of its own"
		}
	}
	return ""
}

func allVariables(targets []ast.Expr) bool {
	return !slices.ContainsFunc(targets, func(target ast.Expr) bool {
		_, isVariable := target.(*ast.Ident)
		return !isVariable
	})
}

func isSwap(assign *ast.AssignStmt) bool {
	same := func(a, b ast.Expr) bool { return types.ExprString(a) == types.ExprString(b) }
	return len(assign.Lhs) == 2 && same(assign.Lhs[0], assign.Rhs[1]) && same(assign.Lhs[1], assign.Rhs[0])
}

// feeds reports whether a statement is like `err := f()` before `err != nil`.
func feeds(statement ast.Stmt, condition ast.Expr) bool {
	assign, ok := statement.(*ast.AssignStmt)
	if !ok || len(assign.Rhs) > 1 || !allVariables(assign.Lhs) || !slices.Contains([]string{"=", ":="}, assign.Tok.String()) {
		return false
	}
	for node := range ast.Preorder(condition) {
		used, isName := node.(*ast.Ident)
		if isName && slices.ContainsFunc(assign.Lhs, func(target ast.Expr) bool { return types.ExprString(target) == used.Name }) {
			return true
		}
	}
	return false
}

func TestOneStatementToALine(t *testing.T) {
	for _, s := range sources(t) {
		// Any edit there changes a simulator's digest, which is in the receipts of users' stored trials.
		if strings.HasPrefix(s.path, "trial/sim") {
			continue
		}
		for node := range ast.Preorder(s.file) {
			if fault := styleFault(node); fault != "" {
				t.Errorf("%s: %s", s.position(node), fault)
			}
		}
	}
}

func TestTheStyleRuleItself(t *testing.T) {
	for code, wantFault := range map[string]bool{
		"if err := f(); err != nil {}":   false,
		"a[i], a[j] = a[j], a[i]":        false,
		"b.n, err = f()":                 false,
		"if n--; n > 0 {}":               true,
		"if seen = true; other {}":       true,
		"if b.n, err = f(); err != e {}": true,
		"switch x := f(); {}":            true,
		"b.x, b.y = 1, 2":                true,
	} {
		found := false
		for node := range ast.Preorder(parse(t, "p.go", "package p; func _() {"+code+"}").file) {
			found = found || styleFault(node) != ""
		}
		if found != wantFault {
			t.Errorf("%s: found a fault: %t", code, found)
		}
	}
}
