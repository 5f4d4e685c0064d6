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

// private matches a path, relative to the module, that is not part of the public API.
var private = regexp.MustCompile(`^(cmd|bench|examples|gen)(/|$)|(^|/)internal(/|$)`)

// listPackages prints every exported name of the public packages. It reads the compiler's export data,
// which is already in the cache after a build with the same flags.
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
		open := func(string) (io.ReadCloser, error) { return os.Open(file) }
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(path)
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
	args = append([]string{"list", "-trimpath", "-tags", "embedengine", "-f", format}, args...)
	cmd := exec.CommandContext(context.Background(), "go", args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	return string(out), err
}

func listObject(name string, object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		fmt.Println(name, "const", typeString(object.Type()), "=", object.Val().ExactString())
	case *types.Var:
		fmt.Println(name, "var", typeString(object.Type()))
	case *types.Func:
		fmt.Println(name, typeString(object.Type()))
	case *types.TypeName:
		listType(name, types.Unalias(object.Type()))
	}
}

// listType prints a type, and its exported fields and methods.
func listType(name string, t types.Type) {
	// The two differ for an alias, whose target is printed, and for a generic type, whose parameters are.
	full := typeString(t)
	if full != name {
		fmt.Println(name, "=", full)
	}
	switch underlying := t.Underlying().(type) {
	case *types.Interface:
		var methods []string
		for method := range underlying.Methods() {
			// Users only pass on and close an internal interface, such as a store, so its other methods may change.
			if !private.MatchString(full) || method.Name() == "Close" {
				methods = append(methods, method.Name()+strings.TrimPrefix(typeString(method.Type()), "func"))
			}
		}
		fmt.Printf("%s type interface { %s }\n", name, strings.Join(methods, "; "))
	case *types.Struct:
		fmt.Println(name, "type struct")
		listFields(name, underlying)
	default:
		fmt.Println(name, "type", typeString(underlying))
	}
	// A method with a value receiver gets both lines. Moving it to a pointer receiver then loses a line, which
	// is a break, and moving it the other way only adds one.
	for receiver, set := range map[string]types.Type{"method": t, "pointer method": types.NewPointer(t)} {
		for method := range types.NewMethodSet(set).Methods() {
			if method.Obj().Exported() && !types.IsInterface(t) {
				fmt.Println(name+"."+method.Obj().Name(), receiver, typeString(method.Type()))
			}
		}
	}
}

// listFields prints a struct's exported fields, including those promoted from embedded structs.
func listFields(name string, s *types.Struct) {
	for field := range s.Fields() {
		if field.Exported() {
			fmt.Println(name+"."+field.Name(), "field", typeString(field.Type()))
		}
		if inner, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() {
			listFields(name, inner)
		}
	}
}

func typeString(t types.Type) string { return types.TypeString(withoutParamNames(t), qualify) }

// withoutParamNames drops the names of a function's parameters and results, which no caller depends on.
func withoutParamNames(t types.Type) types.Type {
	signature, ok := t.(*types.Signature)
	if !ok || signature.TypeParams() != nil { // Type parameters cannot be given to a second signature.
		return t
	}
	strip := func(tuple *types.Tuple) *types.Tuple {
		var vars []*types.Var
		for v := range tuple.Variables() {
			vars = append(vars, types.NewParam(token.NoPos, nil, "", withoutParamNames(v.Type())))
		}
		return types.NewTuple(vars...)
	}
	return types.NewSignatureType(nil, nil, nil, strip(signature.Params()), strip(signature.Results()), signature.Variadic())
}

// qualify names a package by its path within the module, or by its full path if it is outside.
func qualify(pkg *types.Package) string { return strings.TrimPrefix(pkg.Path(), module) }
