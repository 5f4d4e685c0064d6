package wasm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/privatefs"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/npm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// FetchPackages puts the npm packages that plimsoll ships into cacheDir with `npm ci`, unless they are there already,
// and returns the path of their archive. Without them, cells have no packages and no streams. An empty cacheDir means
// the default of [Config.CacheDir].
func FetchPackages(ctx context.Context, cacheDir string) (path string, err error) {
	if cacheDir, err = privatefs.CacheDir(cacheDir); err == nil {
		path, err = npm.FetchShipped(ctx, cacheDir)
	}
	if err != nil {
		return "", fmt.Errorf("wasm: fetching the npm packages: %w", err)
	}
	return path, nil
}

// findPackages returns the operator's packages, and then the shipped ones if they are there.
func findPackages(addedDir, cacheDir string) (set npm.Set, _ error) {
	if addedDir != "" {
		added, err := npm.Added(addedDir)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s has no npm packages: add one with plimsoll packages add", addedDir)
		}
		if err != nil {
			return nil, err
		}
		set = append(set, added)
	}
	shipped, err := npm.Shipped(cacheDir)
	if errors.Is(err, fs.ErrNotExist) {
		return set, nil
	}
	return append(set, shipped), err
}

// describePackages lists the built-in modules, and then the npm packages.
func describePackages(set npm.Set) (all []sandbox.Package) {
	for _, name := range npm.Builtins {
		all = append(all, sandbox.Package{
			Language:   sandbox.LanguageJavaScript,
			Name:       "node:" + name,
			Supporting: strings.Contains(name, "/"), // Who knows of fs expects fs/promises.
		})
	}
	versions := set.Versions()
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		all = append(all, sandbox.Package{Language: sandbox.LanguageJavaScript, Name: name, Version: versions[name]})
	}
	return all
}

// packageFacts puts the digest of each archive into the evidence. No module loads from one that has another digest.
func packageFacts(set npm.Set) (facts []string) {
	for _, archive := range set {
		facts = append(facts, "npm packages from the archive sha256:"+archive.SHA256)
	}
	return facts
}
