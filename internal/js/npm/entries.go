package npm

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// This file reads package.json files, and says which of a package's files a cell can name.

type manifest struct {
	Name, Version string
	Dependencies  map[string]string
	Exports       json.RawMessage
}

func readManifest(dir string) (m manifest, _ error) {
	name := filepath.Join(dir, "package.json")
	content, err := os.ReadFile(name)
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal(content, &m); err != nil {
		return m, fmt.Errorf("%s: %w", name, err)
	}
	return m, nil
}

// notOffered matches the subpaths that are left out. Most are other builds of the whole package, which would make an
// archive several times as large.
var notOffered = regexp.MustCompile(`^(dist|types|bin|tests?|examples?)/|\.min\.js$|\*`)

// subpaths returns the specifiers of a package's parts, such as "date-fns/locale". They are those that it exports, or if
// it does not say, its scripts in the top two levels of folders.
func subpaths(name, dir string, m manifest) (specifiers []string) {
	var paths []string
	var exports map[string]json.RawMessage
	switch {
	case m.Exports == nil:
		top, _ := fs.Glob(os.DirFS(dir), "*.js")
		below, _ := fs.Glob(os.DirFS(dir), "*/*.js")
		paths = slices.Concat(top, below, []string{"package.json"})
	case json.Unmarshal(m.Exports, &exports) == nil:
		for _, key := range slices.Sorted(maps.Keys(exports)) {
			if subpath, ok := strings.CutPrefix(key, "./"); ok {
				paths = append(paths, subpath)
			}
		}
	}
	for _, subpath := range paths {
		if notOffered.MatchString(subpath) {
			continue
		}
		specifiers = append(specifiers, path.Join(name, subpath))
		if folder, ok := strings.CutSuffix(subpath, "/index.js"); ok && m.Exports == nil {
			specifiers = append(specifiers, path.Join(name, folder))
		}
	}
	return specifiers
}
