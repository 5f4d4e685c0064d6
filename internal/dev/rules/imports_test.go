package rules

import (
	"go/ast"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// layers has the map of docs/architecture.md, from the bottom up. A folder stands for all that is
// beneath it and not listed itself. It may import from its own tree and from lower layers, and no others.
var layers = [][]string{
	{"sandbox", "gen", "guest", "internal/base"},
	{"internal/admit"},
	{"record", "internal/protoconv", "internal/store", "internal/js", "internal/picture"},
	{"internal/hostapi", "internal/transfer"},
	{"internal/run"},
	{"broker", "client", "trial", "internal/box"},
	{"sessions", "attest", "internal/trial"},
	{"server", "providers/wasm", "providers/gvisor", "providers/docker", "providers/kubernetes", "providers/e2b", "providers/disabled"},
	{"internal/config", "providers/conformance"},
	{"providers", "internal/cli", "internal/daemon"},
	{"internal/dev"},
	{"cmd", "examples", "bench"},
}

// barred lists what a folder may not import even from below, so that small programs stay small.
var barred = map[string][]string{
	"client":                  {"internal/run", "internal/admit", "internal/store"},
	"internal/box/supervisor": {"internal/run", "internal/store", "internal/box"},
}

// place returns the listed folder that a package is in, and its layer. That is -1 if there is none.
func place(pkg string) (folder string, layer int) {
	for folder = pkg; folder != "."; folder = path.Dir(folder) {
		layer = slices.IndexFunc(layers, func(folders []string) bool { return slices.Contains(folders, folder) })
		// Each provider must be listed by itself.
		if layer >= 0 && (folder != "providers" || pkg == "providers") {
			return folder, layer
		}
	}
	return "", -1
}

func mayImport(from, to string) bool {
	fromFolder, fromLayer := place(from)
	toFolder, toLayer := place(to)
	return !slices.Contains(barred[from], to) && (fromFolder == toFolder || toLayer < fromLayer)
}

func TestImportsPointOneWay(t *testing.T) {
	for _, s := range sources(t) {
		from := path.Dir(s.path)
		if _, layer := place(from); layer < 0 {
			t.Errorf("%s is in no layer: add it here, and to docs/architecture.md", from)
			continue
		}
		for _, spec := range s.file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if to, ours := strings.CutPrefix(imported, module); ours && !mayImport(from, to) {
				t.Errorf("%s: %s may not import %s: see docs/architecture.md", s.position(spec), from, to)
			}
		}
	}
}

func TestTheImportRuleItself(t *testing.T) {
	for _, c := range []struct {
		from, to string
		want     bool
	}{
		{"server", "sessions", true},
		{"sessions", "server", false},
		{"providers/docker", "providers/kubernetes", false},
		{"providers/docker", "providers/docker/internal/engine", true},
		{"client", "internal/run/check", true},
		{"client", "internal/run", false},
	} {
		if mayImport(c.from, c.to) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestTheMapNamesEveryFolder(t *testing.T) {
	page, err := fs.ReadFile(repository, "docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, folder := range slices.Concat(layers...) {
		if !strings.Contains(string(page), "`"+folder+"`") {
			t.Errorf("docs/architecture.md does not name %s", folder)
		}
	}
}

func TestOnePlaceSetsTheStateFlags(t *testing.T) {
	flags := []string{"FreshInterpreter", "StateKept", "FilesPersist", "RolledBack"}
	// The first owns them, the next two copy them to and from other forms, and the last two test them.
	allowed := []string{"internal/run/result", "internal/protoconv", "internal/cli/mcptool", "providers/conformance", "bench/soak"}
	for _, s := range sources(t) {
		for node := range ast.Preorder(s.file) {
			for _, field := range fieldsSet(node) {
				if slices.Contains(flags, field) && !slices.Contains(allowed, path.Dir(s.path)) {
					t.Errorf("%s: set %s through result.State", s.position(node), field)
				}
			}
		}
	}
}

// fieldsSet returns the names of the fields that an assignment, or a part of a literal, sets.
func fieldsSet(node ast.Node) (names []string) {
	switch node := node.(type) {
	case *ast.KeyValueExpr:
		if key, ok := node.Key.(*ast.Ident); ok {
			names = append(names, key.Name)
		}
	case *ast.AssignStmt:
		for _, target := range node.Lhs {
			if field, ok := target.(*ast.SelectorExpr); ok {
				names = append(names, field.Sel.Name)
			}
		}
	}
	return names
}
