package rules

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/plimsoll-sandbox/plimsoll/"

var repository = os.DirFS("../../..")

// A source is a hand-written Go file that is not a test.
type source struct {
	path  string
	file  *ast.File
	files *token.FileSet
}

func (s source) position(node ast.Node) string { return s.files.Position(node.Pos()).String() }

func parse(t *testing.T, name string, text any) source {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, name, text, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	return source{path: name, file: file, files: files}
}

// sources reads the files for every operating system and build tag.
func sources(t *testing.T) (all []source) {
	t.Helper()
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		skipped := slices.Contains([]string{"gen", "node_modules", "testdata"}, entry.Name()) || name != "." && strings.HasPrefix(entry.Name(), ".")
		if entry.IsDir() && skipped {
			return fs.SkipDir
		}
		if path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		text, err := fs.ReadFile(repository, name)
		all = append(all, parse(t, name, text))
		return err
	})
	if err != nil || len(all) == 0 {
		t.Fatal("found no sources:", err)
	}
	return all
}
