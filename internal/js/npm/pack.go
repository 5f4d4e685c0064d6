package npm

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/evanw/esbuild/pkg/api"
)

// This file makes an archive from a folder in which npm has installed packages.

// Builtins are the modules of Node that the sandbox has. The list must match guest/wasm/module-names.js.
var Builtins = []string{
	"assert", "assert/strict", "buffer", "crypto", "events", "fs", "fs/promises", "module", "os", "path", "perf_hooks", "process",
	"readline", "readline/promises", "stream", "stream/promises", "string_decoder", "timers", "timers/promises", "url", "util", "zlib",
}

// builtinSources gives the package behind each built-in module that has one. Only the shipped archive has these.
var builtinSources = map[string]string{
	"node:stream":         "readable-stream/lib/ours/browser.js",
	"node:string_decoder": "string_decoder/",
}

// pack makes an archive of the dependencies of the package.json in dir. hidden has more modules to include, by the
// specifier that is to name each.
func pack(dir string, hidden map[string]string) ([]byte, error) {
	dir, err := filepath.EvalSymlinks(dir) // esbuild reports real paths.
	if err != nil {
		return nil, err
	}
	root, err := readManifest(dir)
	if err != nil {
		return nil, err
	}
	all := newGraph(dir, api.PlatformNode)
	if err := all.add(hidden); err != nil {
		return nil, err
	}
	versions := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(root.Dependencies)) {
		installed := filepath.Join(dir, "node_modules", name)
		m, err := readManifest(installed)
		if err != nil {
			return nil, err
		}
		g, err := packageGraph(dir, name, subpaths(name, installed, m))
		if err != nil {
			return nil, fmt.Errorf("%s cannot run on wasm: %w", name, err)
		}
		versions[name] = m.Version
		all.merge(g)
	}
	return encode(versions, all.links, all.sources)
}

// packageGraph converts a package as Node would load it. If that needs a part of Node that the sandbox lacks, it takes
// the package as a browser would, unless that is no better.
func packageGraph(dir, name string, parts []string) (*graph, error) {
	main := map[string]string{name: name}
	g := newGraph(dir, api.PlatformNode)
	if err := g.add(main); err != nil {
		return nil, err
	}
	if len(g.problems) > 0 {
		forBrowser := newGraph(dir, api.PlatformBrowser)
		if err := forBrowser.add(main); err != nil {
			return nil, err
		}
		if len(forBrowser.problems) < len(g.problems) {
			g = forBrowser
		}
	}
	// A missing module is no error yet, since many packages only try one.
	if g.unconverted != nil {
		return nil, g.unconverted
	}
	entries := map[string]string{}
	for _, part := range parts {
		entries[part] = part
	}
	if err := g.add(entries); err != nil {
		return nil, err
	}
	if len(g.links[""]) == 0 {
		return nil, errors.New("it has no module to import")
	}
	return g, nil
}
