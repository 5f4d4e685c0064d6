package npm

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/evanw/esbuild/pkg/api"
)

// This file has esbuild follow the imports of some modules, and convert each file that it reaches.

// namespace marks our files for esbuild. Each has its number as its name, so that esbuild cannot tell that a file was
// an ES module by its extension: it would then expect what the file imports to be unconverted.
const namespace = "module"

var extensions = []string{".js", ".cjs", ".mjs", ".json"}

// A graph is the modules that some specifiers lead to, on one platform.
type graph struct {
	dir      string
	platform api.Platform

	// mu guards the fields below, since esbuild calls its plugins from many goroutines.
	mu      sync.Mutex
	files   []file
	ids     map[string]string // By path.
	links   links
	sources map[string][]byte // By ID.
	// licensed has the name and version of each package whose licence is among the sources.
	licensed map[string]bool
	// problems has each specifier that names nothing, and each file that cannot be converted.
	problems    map[string]bool
	unconverted error
}

// A file is a module to convert. One with no ID stands for a cell, and has the source that names the entries.
type file struct{ id, path, source string }

func newGraph(dir string, platform api.Platform) *graph {
	return &graph{
		dir:      dir,
		platform: platform,
		ids:      map[string]string{},
		links:    links{"": {}},
		sources:  map[string][]byte{},
		licensed: map[string]bool{},
		problems: map[string]bool{},
	}
}

// add follows some specifiers, and lets a cell name each by its key. It leaves out those that name nothing.
func (g *graph) add(entries map[string]string) error {
	var source strings.Builder
	for _, specifier := range entries {
		fmt.Fprintf(&source, "require(%s);", quote(specifier))
	}
	named := g.links[""]
	g.links[""] = map[string]string{}
	done := len(g.files)
	g.files = append(g.files, file{path: filepath.Join(g.dir, "cell.js"), source: source.String()})
	// Each round converts the files that the one before it found.
	for done < len(g.files) {
		var round []string
		for ; done < len(g.files); done++ {
			round = append(round, strconv.Itoa(done))
		}
		if err := g.convert(round); err != nil {
			return err
		}
	}
	for key, specifier := range entries {
		if id := g.links[""][specifier]; id != "" {
			named[key] = id
		}
	}
	g.links[""] = named
	delete(g.sources, "")
	return nil
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text)
	return quoted
}

// convert converts the files with these numbers. One that cannot be converted becomes a module that throws.
func (g *graph) convert(numbers []string) error {
	for len(numbers) > 0 {
		result := api.Build(g.buildOptions(numbers))
		for _, output := range result.OutputFiles {
			g.sources[g.file(strings.TrimSuffix(filepath.Base(output.Path), ".js")).id] = output.Contents
		}
		if len(result.Errors) == 0 {
			return nil
		}
		for _, failure := range result.Errors {
			if failure.Location == nil {
				return fmt.Errorf("esbuild: %s", failure.Text)
			}
			number := strings.TrimPrefix(failure.Location.File, namespace+":")
			id := g.file(number).id
			g.unconverted = fmt.Errorf("%s: %s", id, failure.Text)
			g.problems[id] = true
			g.sources[id] = fmt.Appendf(nil, "throw new SyntaxError(%s)", quote(g.unconverted.Error()))
			numbers = slices.DeleteFunc(numbers, func(other string) bool { return other == number })
		}
	}
	return nil
}

func (g *graph) buildOptions(numbers []string) api.BuildOptions {
	plugin := api.Plugin{Name: "graph", Setup: func(build api.PluginBuild) {
		build.OnResolve(api.OnResolveOptions{Filter: ".*"}, func(args api.OnResolveArgs) (api.OnResolveResult, error) {
			switch {
			case args.Kind == api.ResolveEntryPoint:
				return api.OnResolveResult{Path: args.Path, Namespace: namespace}, nil
			case args.Namespace != namespace:
				return api.OnResolveResult{}, nil // The question is our own, for esbuild to answer.
			}
			// The import stays as it is written, and the sandbox looks it up in the links.
			return api.OnResolveResult{Path: args.Path, External: true}, g.link(build, args)
		})
		build.OnLoad(api.OnLoadOptions{Filter: ".*", Namespace: namespace}, g.load)
	}}
	define := map[string]string{"import.meta": "__importMeta"}
	if g.platform == api.PlatformNode {
		// The sandbox's process does not claim to be Node, but a package must take the paths that it has for Node.
		define["process.versions.node"] = `"22.0.0"`
	}
	return api.BuildOptions{
		AbsWorkingDir:     g.dir,
		EntryPoints:       numbers,
		Outdir:            "unwritten",
		Bundle:            true,
		Platform:          g.platform,
		Format:            api.FormatCommonJS,
		Conditions:        []string{}, // Without this, esbuild adds "module", which Node does not know.
		Supported:         map[string]bool{"dynamic-import": false, "using": false},
		Define:            define,
		MinifyWhitespace:  true,
		MinifySyntax:      true,
		MinifyIdentifiers: true,
		LegalComments:     api.LegalCommentsEndOfFile,
		Plugins:           []api.Plugin{plugin},
	}
}

func (g *graph) file(number string) file {
	g.mu.Lock()
	defer g.mu.Unlock()
	i, _ := strconv.Atoi(number) // We named it.
	return g.files[i]
}

func (g *graph) load(args api.OnLoadArgs) (api.OnLoadResult, error) {
	f := g.file(args.Path)
	if f.id != "" {
		content, err := os.ReadFile(f.path)
		if err != nil {
			return api.OnLoadResult{}, err
		}
		f.source = string(content)
	}
	if filepath.Ext(f.path) == ".json" {
		// esbuild would leave JSON that nothing in the same build imports empty.
		f.source = fmt.Sprintf("module.exports = JSON.parse(%s)", quote(strings.TrimPrefix(f.source, "\uFEFF")))
	}
	return api.OnLoadResult{Contents: &f.source, Loader: api.LoaderJS}, nil
}

// link records the module that an import names, and notes its file to be converted.
func (g *graph) link(build api.PluginBuild, args api.OnResolveArgs) error {
	if slices.Contains(Builtins, strings.TrimPrefix(args.Path, "node:")) {
		return nil
	}
	from := g.file(args.Importer)
	options := api.ResolveOptions{ResolveDir: filepath.Dir(from.path), Kind: args.Kind}
	found := build.Resolve(args.Path, options)
	if len(found.Errors) > 0 && from.id == "" {
		options.Kind = api.ResolveJSImportStatement // The package may be only an ES module.
		found = build.Resolve(args.Path, options)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if g.links[from.id] == nil {
		g.links[from.id] = map[string]string{}
	}
	loadable := slices.Contains(extensions, filepath.Ext(found.Path))
	switch {
	case len(found.Errors) > 0 || found.External:
		g.problems[args.Path] = true
	case found.Namespace != "file": // The package's "browser" field turns it off.
		g.links[from.id][args.Path] = emptyModule
		g.sources[emptyModule] = nil
	case !loadable || !strings.HasPrefix(found.Path, filepath.Join(g.dir, "node_modules")+string(filepath.Separator)):
		// A package must not bring the machine's other files into a sandbox.
		g.problems[args.Path] = true
	default:
		id, err := g.identify(found.Path)
		g.links[from.id][args.Path] = id
		return err
	}
	return nil
}

const emptyModule = "empty.js"

// identify returns the ID of a file in node_modules. The first time, it adds the file to those to convert.
func (g *graph) identify(path string) (string, error) {
	if id, known := g.ids[path]; known {
		return id, nil
	}
	const marker = "/node_modules/"
	slashed := filepath.ToSlash(path)
	start := strings.LastIndex(slashed, marker) + len(marker)
	name, inside, _ := strings.Cut(slashed[start:], "/")
	if strings.HasPrefix(name, "@") {
		var unscoped string
		unscoped, inside, _ = strings.Cut(inside, "/")
		name += "/" + unscoped
	}
	m, err := readManifest(slashed[:start] + name)
	if err != nil {
		return "", err
	}
	id := name + "@" + m.Version + "/" + inside
	if err := g.addLicences(slashed[:start]+name, name+"@"+m.Version); err != nil {
		return "", err
	}
	g.ids[path] = id
	g.files = append(g.files, file{id: id, path: path})
	return id, nil
}

var licenceFile = regexp.MustCompile(`(?i)^(licen[cs]e|notice|copying)`)

// addLicences keeps the licence of the package in dir beside its code, as most licences require.
func (g *graph) addLicences(dir, prefix string) error {
	if g.licensed[prefix] {
		return nil
	}
	g.licensed[prefix] = true
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if err == nil && entry.Type().IsRegular() && licenceFile.MatchString(entry.Name()) {
			g.sources["licences/"+prefix+"/"+entry.Name()], err = os.ReadFile(filepath.Join(dir, entry.Name()))
		}
	}
	return err
}

// merge adds the modules of another graph. Where both have one, this graph's stays.
func (g *graph) merge(other *graph) {
	maps.Copy(g.links[""], other.links[""])
	for id, source := range other.sources {
		if _, known := g.sources[id]; !known {
			g.sources[id] = source
			if other.links[id] != nil {
				g.links[id] = other.links[id]
			}
		}
	}
}
