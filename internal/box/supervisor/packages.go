//go:build linux

package supervisor

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// packages lists the Node and Python packages in the image.
func packages() []sandbox.Package { return append(nodePackages(), pythonPackages()...) }

func glob(patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(pattern)
		paths = append(paths, matches...)
	}
	return paths
}

type npmManifest struct {
	Name, Version string
	Dependencies  map[string]string
}

// readManifest returns a manifest with no name if the file cannot be read.
func readManifest(path string) (manifest npmManifest) {
	content, _ := os.ReadFile(path)
	_ = json.Unmarshal(content, &manifest)
	return manifest
}

func nodePackages() (all []sandbox.Package) {
	requested := readManifest("/opt/npm/package.json").Dependencies
	for _, path := range glob("/node_modules/*/package.json", "/node_modules/@*/*/package.json") {
		manifest := readManifest(path)
		if manifest.Name == "" {
			continue
		}
		all = append(all, sandbox.Package{
			Language:   sandbox.LanguageJavaScript,
			Name:       manifest.Name,
			Version:    manifest.Version,
			Supporting: requested[manifest.Name] == "",
		})
	}
	return all
}

func pythonPackages() (all []sandbox.Package) {
	const site = home + "/env/lib/python3.??/site-packages/"
	for _, path := range glob(site+"*.dist-info", site+"*.egg-info") {
		name, rest, _ := strings.Cut(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), "-")
		version, _, _ := strings.Cut(rest, "-") // An egg's name goes on with the version of Python.
		// pip and docker/install-packages.sh leave this file for a package that was asked for.
		_, err := os.Stat(path + "/REQUESTED")
		all = append(all, sandbox.Package{
			Language:   sandbox.LanguagePython,
			Name:       name,
			Version:    version,
			Supporting: err != nil,
		})
	}
	return all
}
