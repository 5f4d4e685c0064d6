package cell

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unsafe"

	"github.com/tdewolff/parse/v2/js"
)

// facts are what the rewriting needs from the parser's tree.
type facts struct {
	source  []byte
	regexps map[int]bool
	// targets are the names that are assigned to, in any scope.
	targets map[string]bool
}

func (f *facts) Exit(js.INode) {}

func (f *facts) Enter(node js.INode) js.IVisitor {
	switch n := node.(type) {
	case *js.LiteralExpr:
		if n.TokenType == js.RegExpToken {
			f.regexps[offsetIn(f.source, n.Data)] = true
		}
	case *js.BinaryExpr:
		if assigns(n.Op) {
			f.target(n.X)
		}
	case *js.UnaryExpr:
		if n.Op == js.PreIncrToken || n.Op == js.PreDecrToken || n.Op == js.PostIncrToken || n.Op == js.PostDecrToken {
			f.target(n.X)
		}
	case *js.ForInStmt:
		f.target(n.Init)
	case *js.ForOfStmt:
		f.target(n.Init)
	}
	return f
}

// offsetIn finds a part of source by its address, as the tree's texts are slices of it.
func offsetIn(source, part []byte) int {
	return int(uintptr(unsafe.Pointer(unsafe.SliceData(part))) - uintptr(unsafe.Pointer(unsafe.SliceData(source))))
}

func assigns(op js.TokenType) bool {
	switch op {
	case js.EqEqToken, js.EqEqEqToken, js.NotEqToken, js.NotEqEqToken, js.LtEqToken, js.GtEqToken:
		return false
	}
	text := op.Bytes()
	return len(text) > 0 && text[len(text)-1] == '='
}

func (f *facts) target(expr js.IExpr) {
	switch n := expr.(type) {
	case *js.Var:
		f.targets[string(n.Name())] = true
	case *js.GroupExpr:
		f.target(n.X)
	case *js.ArrayExpr:
		for _, element := range n.List {
			f.target(element.Value)
		}
	case *js.ObjectExpr:
		for _, property := range n.List {
			f.target(property.Value)
		}
	}
}

func bound(binding js.IBinding, names []string) []string {
	switch b := binding.(type) {
	case *js.Var:
		if b != nil {
			names = append(names, string(b.Data))
		}
	case *js.BindingArray:
		for _, element := range b.List {
			names = bound(element.Binding, names)
		}
		names = bound(b.Rest, names)
	case *js.BindingObject:
		for _, item := range b.List {
			names = bound(item.Value.Binding, names)
		}
		names = bound(b.Rest, names)
	}
	return names
}

// prelude is the code that runs before a cell's own: it declares the names, defines the
// functions and links the imports.
func prelude(ast *js.AST, f *facts, functions []string, typed bool) string {
	var constants, lets, vars []string
	var rest strings.Builder
	for _, name := range functions {
		fmt.Fprintf(&rest, `%s.hoist("%s",%s%s);`, runtimeName, name, name, hoisted)
	}
	for _, statement := range ast.List {
		var node js.INode = statement
		if export, ok := statement.(*js.ExportStmt); ok {
			node = export.Decl
		}
		switch n := node.(type) {
		case *js.ImportStmt:
			constants = append(constants, link(&rest, n, typed)...)
		case *js.ClassDecl:
			lets = bound(n.Name, lets)
		case *js.VarDecl:
			for _, element := range n.List {
				switch n.TokenType {
				case js.ConstToken:
					constants = bound(element.Binding, constants)
				case js.LetToken:
					lets = bound(element.Binding, lets)
				}
			}
		}
	}
	for _, v := range ast.Declared {
		if v.Decl == js.VariableDecl {
			vars = append(vars, string(v.Data))
		}
	}
	if len(constants)+len(lets)+len(vars)+len(f.targets) == 0 {
		return rest.String()
	}
	targets := slices.Sorted(maps.Keys(f.targets))
	return fmt.Sprintf("%s.declare(%s,%s,%s,%s);%s", runtimeName, quote(constants), quote(lets), quote(vars), quote(targets), &rest)
}

// link writes the code for one import, and returns the names that it binds.
func link(out *strings.Builder, n *js.ImportStmt, typed bool) (names []string) {
	aliases := n.List
	if n.Default != nil {
		aliases = append([]js.Alias{{Name: []byte("default"), Binding: n.Default}}, aliases...)
	}
	var pattern, required []string
	namespace := ""
	for _, alias := range aliases {
		local, exported := string(alias.Binding), string(alias.Name)
		if local == "" {
			continue
		}
		if names = append(names, local); exported == "*" {
			namespace = local + "="
			continue
		}
		if exported = cmp.Or(exported, local); exported[0] != '"' && exported[0] != '\'' {
			exported = `"` + exported + `"`
		}
		pattern = append(pattern, exported+":"+local)
		if !typed { // In TypeScript, a name that is not there may be a type's.
			required = append(required, exported)
		}
	}
	fmt.Fprintf(out, "({%s}=%sawait %s.link(%s,[%s]));", strings.Join(pattern, ","), namespace, runtimeName, n.Module, strings.Join(required, ","))
	return names
}

// quote needs no escaping: a name's own escapes mean the same in a string.
func quote(names []string) string {
	if len(names) == 0 {
		return "[]"
	}
	return `["` + strings.Join(names, `","`) + `"]`
}
