package cell

// This file reads the parser's tree to find the names that a cell declares, imports and assigns to,
// and writes the prelude that tells guest/shared/bindings.js about them.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unsafe"

	"github.com/tdewolff/parse/v2/js"
)

// facts is a [js.IVisitor] that collects what the rewriter needs from the parser's tree.
type facts struct {
	source []byte
	// regexps has the offset in source of each regular expression literal.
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
			f.addTargets(n.X)
		}
	case *js.UnaryExpr:
		if n.Op == js.PreIncrToken || n.Op == js.PreDecrToken || n.Op == js.PostIncrToken || n.Op == js.PostDecrToken {
			f.addTargets(n.X)
		}
	case *js.ForInStmt:
		f.addTargets(n.Init)
	case *js.ForOfStmt:
		f.addTargets(n.Init)
	}
	return f
}

// offsetIn returns where part starts in source. The tree has no positions, but its texts are slices of
// the source, so their addresses give the offset.
func offsetIn(source, part []byte) int {
	return int(uintptr(unsafe.Pointer(unsafe.SliceData(part))) - uintptr(unsafe.Pointer(unsafe.SliceData(source))))
}

// assigns reports whether a binary operator is an assignment, such as = or +=.
func assigns(op js.TokenType) bool {
	switch op {
	case js.EqEqToken, js.EqEqEqToken, js.NotEqToken, js.NotEqEqToken, js.LtEqToken, js.GtEqToken:
		return false
	}
	text := op.Bytes()
	return len(text) > 0 && text[len(text)-1] == '='
}

// addTargets records the names on the left of an assignment, which may be a destructuring pattern.
func (f *facts) addTargets(expr js.IExpr) {
	switch n := expr.(type) {
	case *js.Var:
		f.targets[string(n.Name())] = true
	case *js.GroupExpr:
		f.addTargets(n.X)
	case *js.ArrayExpr:
		for _, element := range n.List {
			f.addTargets(element.Value)
		}
	case *js.ObjectExpr:
		for _, property := range n.List {
			f.addTargets(property.Value)
		}
	}
}

// appendBound appends to names every name that a binding, or a destructuring pattern, declares.
func appendBound(binding js.IBinding, names []string) []string {
	switch b := binding.(type) {
	case *js.Var:
		if b != nil {
			names = append(names, string(b.Data))
		}
	case *js.BindingArray:
		for _, element := range b.List {
			names = appendBound(element.Binding, names)
		}
		names = appendBound(b.Rest, names)
	case *js.BindingObject:
		for _, item := range b.List {
			names = appendBound(item.Value.Binding, names)
		}
		names = appendBound(b.Rest, names)
	}
	return names
}

// prelude is the code that runs before a cell's own: it declares the names, defines the
// functions and links the imports.
func (e *editor) prelude(ast *js.AST) string {
	var constants, lets, vars []string
	var setup strings.Builder
	for _, name := range e.functions {
		fmt.Fprintf(&setup, `%s.hoist("%s",%s%s);`, runtimeName, name, name, hoistedSuffix)
	}
	attributes := e.attributes
	for _, statement := range ast.List {
		var node js.INode = statement
		if export, ok := statement.(*js.ExportStmt); ok {
			node = export.Decl
		}
		switch n := node.(type) {
		case *js.ImportStmt:
			constants = append(constants, link(&setup, n, attributes[0], e.typed)...)
			attributes = attributes[1:]
		case *js.ClassDecl:
			lets = appendBound(n.Name, lets)
		case *js.VarDecl:
			for _, element := range n.List {
				switch n.TokenType {
				case js.ConstToken:
					constants = appendBound(element.Binding, constants)
				case js.LetToken:
					lets = appendBound(element.Binding, lets)
				}
			}
		}
	}
	for _, v := range ast.Declared {
		if v.Decl == js.VariableDecl {
			vars = append(vars, string(v.Data))
		}
	}
	if len(constants)+len(lets)+len(vars)+len(e.targets) == 0 {
		return setup.String()
	}
	targets := slices.Sorted(maps.Keys(e.targets))
	return fmt.Sprintf("%s.declare(%s,%s,%s,%s);%s", runtimeName, quote(constants), quote(lets), quote(vars), quote(targets), &setup)
}

// link writes the code that replaces one import, and returns the names that it binds. `import * as ns
// from "m"` becomes `({}=ns=await __cell.link("m",[],{},[["ns"]]));`, and named imports go between the
// first braces. The arguments are the module, the exports that must exist, the attributes, and each
// local name with its export.
func link(out *strings.Builder, n *js.ImportStmt, attributes string, typed bool) (names []string) {
	aliases := n.List
	if n.Default != nil {
		aliases = append([]js.Alias{{Name: []byte("default"), Binding: n.Default}}, aliases...)
	}
	var pattern, required, bindings []string
	namespace := ""
	for _, alias := range aliases {
		local, exported := string(alias.Binding), string(alias.Name)
		if local == "" {
			continue
		}
		names = append(names, local)
		if exported == "*" {
			namespace = local + "="
			bindings = append(bindings, `["`+local+`"]`)
			continue
		}
		exported = cmp.Or(exported, local)
		if exported[0] != '"' && exported[0] != '\'' {
			exported = `"` + exported + `"`
		}
		pattern = append(pattern, exported+":"+local)
		bindings = append(bindings, `["`+local+`",`+exported+"]")
		// In TypeScript an import may name a type, which no module exports at run time.
		if !typed {
			required = append(required, exported)
		}
	}
	fmt.Fprintf(out, "({%s}=%sawait %s.link(%s,[%s],%s,[%s]));", strings.Join(pattern, ","), namespace, runtimeName,
		n.Module, strings.Join(required, ","), attributes, strings.Join(bindings, ","))
	return names
}

// quote returns names as a JavaScript array of strings. It need not escape them, because the escapes
// that an identifier may have mean the same in a string.
func quote(names []string) string {
	if len(names) == 0 {
		return "[]"
	}
	return `["` + strings.Join(names, `","`) + `"]`
}
