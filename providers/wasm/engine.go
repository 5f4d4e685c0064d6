package wasm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/privatefs"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs/engine"
)

// ErrEngineNotFound means that [New] found no engine. [FetchEngine] gets it.
var ErrEngineNotFound = engine.ErrNotFound

// FetchEngine puts the pinned QuickJS engine into cacheDir with `npm pack`, unless it
// is there already, checks its digest, and returns its path. An empty cacheDir means
// the default of [Config.CacheDir].
func FetchEngine(ctx context.Context, cacheDir string) (path string, err error) {
	if cacheDir, err = privatefs.CacheDir(cacheDir); err == nil {
		path, err = engine.Fetch(ctx, cacheDir)
	}
	if err != nil {
		return "", fmt.Errorf("wasm: fetching the engine: %w", err)
	}
	return path, nil
}

// usableCache returns the cache's folder, which it makes if need be. It returns "" if there can be no
// cache. A folder that other users could write to is an error, because it holds native code.
func usableCache(dir string) (string, error) {
	dir, err := privatefs.CacheDir(dir)
	if err != nil {
		return "", nil //nolint:nilerr // A program with no home folder goes without.
	}
	err = privatefs.Dir(dir)
	if _, unreachable := errors.AsType[*fs.PathError](err); unreachable {
		return "", nil
	}
	return dir, err
}
