package main

import (
	"context"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
)

const module = "github.com/plimsoll-sandbox/plimsoll/"

var private = regexp.MustCompile(`^(cmd|bench|examples|gen)(/|$)|(^|/)internal(/|$)`)

// listPackages reads the compiler's export data, which a build with the same flags has left in the cache.
func listPackages() error {
	all, err := goList("{{if and .GoFiles (ne .Name `main`)}}{{.ImportPath}}{{end}}", "./...")
	if err != nil {
		return err
	}
	var public []string
	for path := range strings.FieldsSeq(all) {
		if !private.MatchString(strings.TrimPrefix(path, module)) {
			public = append(public, path)
		}
	}
	compiled, err := goList("{{.ImportPath}} {{.Export}}", append([]string{"-export"}, public...)...)
	if err != nil {
		return err
	}
	for line := range strings.Lines(compiled) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", func(string) (io.ReadCloser, error) { return os.Open(file) }).Import(path)
		if err != nil {
			return err
		}
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				listObject(qualify(pkg)+"."+name, object)
			}
		}
	}
	return nil
}

func goList(format string, args ...string) (string, error) {
	cmd := exec.CommandContext(context.Background(), "go", append([]string{"list", "-trimpath", "-tags", "embedengine", "-f", format}, args...)...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	return string(out), err
}

func listObject(name string, object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		fmt.Println(name, "const", text(object.Type()), "=", object.Val().ExactString())
	case *types.Var:
		fmt.Println(name, "var", text(object.Type()))
	case *types.Func:
		fmt.Println(name, text(object.Type()))
	case *types.TypeName:
		listType(name, types.Unalias(object.Type()))
	}
}

func listType(name string, t types.Type) {
	// This line has an alias's target, or a generic type's parameters.
	full := text(t)
	if full != name {
		fmt.Println(name, "=", full)
	}
	switch underlying := t.Underlying().(type) {
	case *types.Interface:
		var methods []string
		for method := range underlying.Methods() {
			// An internal interface, such as a store, is exported only to be passed on and closed.
			if !private.MatchString(full) || method.Name() == "Close" {
				methods = append(methods, method.Name()+strings.TrimPrefix(text(method.Type()), "func"))
			}
		}
		fmt.Printf("%s type interface { %s }\n", name, strings.Join(methods, "; "))
	case *types.Struct:
		fmt.Println(name, "type struct")
		listFields(name, underlying)
	default:
		fmt.Println(name, "type", text(underlying))
	}
	// A method of the value is also one of the pointer, so only the loss of the first is a break.
	for receiver, set := range map[string]types.Type{"method": t, "pointer method": types.NewPointer(t)} {
		for method := range types.NewMethodSet(set).Methods() {
			if method.Obj().Exported() && !types.IsInterface(t) {
				fmt.Println(name+"."+method.Obj().Name(), receiver, text(method.Type()))
			}
		}
	}
}

func listFields(name string, s *types.Struct) {
	for field := range s.Fields() {
		if field.Exported() {
			fmt.Println(name+"."+field.Name(), "field", text(field.Type()))
		}
		if inner, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() {
			listFields(name, inner)
		}
	}
}

func text(t types.Type) string { return types.TypeString(unnamed(t), qualify) }

// unnamed drops the names of a function's parameters and results, which no caller depends on.
func unnamed(t types.Type) types.Type {
	signature, ok := t.(*types.Signature)
	if !ok || signature.TypeParams() != nil { // Type parameters cannot be given to a second signature.
		return t
	}
	strip := func(tuple *types.Tuple) *types.Tuple {
		var vars []*types.Var
		for v := range tuple.Variables() {
			vars = append(vars, types.NewParam(token.NoPos, nil, "", unnamed(v.Type())))
		}
		return types.NewTuple(vars...)
	}
	return types.NewSignatureType(nil, nil, nil, strip(signature.Params()), strip(signature.Results()), signature.Variadic())
}

func qualify(pkg *types.Package) string { return strings.TrimPrefix(pkg.Path(), module) }
