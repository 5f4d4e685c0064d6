//go:build linux

package gvisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/privatefs"
	"github.com/plimsoll-sandbox/plimsoll/providers/gvisor/internal/cache"
)

// A backup's folder keeps the programs in the same way as a cache folder does.

func backUp(cacheDir string, templates []string, dir string) (missing []string, _ error) {
	cacheDir, err := privatefs.CacheDir(cacheDir)
	if err != nil {
		return nil, err
	}
	from := cache.Another(cacheDir)
	to, err := cache.Open(dir)
	if err != nil {
		return nil, err
	}
	var copied []programs
	for _, text := range templates {
		name, ok := splitTemplateName(text)
		if !ok {
			continue // No daemon could restore it.
		}
		err := to.AddRunsc(from, name.runsc)
		if err == nil {
			err = to.AddRootFS(from, name.rootFS)
		}
		absent, isPathError := errors.AsType[*fs.PathError](err)
		switch {
		case isPathError && errors.Is(err, fs.ErrNotExist):
			missing = append(missing, absent.Path)
		case err != nil:
			return nil, err
		default:
			copied = append(copied, name.programs)
		}
	}
	slices.Sort(missing)
	missing = slices.Compact(missing)
	if len(copied) == 0 {
		return missing, nil
	}
	// A daemon that has no programs of its own uses these for new boxes too, so they had best be the newest.
	runsc, _ := from.Resolve(cache.DefaultRunsc)
	rootFS, _ := from.Resolve(cache.DefaultRootFS)
	chosen := copied[max(slices.Index(copied, programs{runsc: runsc, rootFS: rootFS}), 0)]
	return missing, to.SetDefaults(chosen.runsc, chosen.rootFS)
}

// restorePrograms brings the programs of a backup into the cache. It does nothing for a folder that has none.
func restorePrograms(dir string, to *cache.Cache) error {
	if _, err := os.Stat(filepath.Join(dir, "gvisor")); dir == "" || err != nil {
		return nil //nolint:nilerr // Most state folders were never a backup.
	}
	// Opening it checks that no other user can change it.
	from, err := cache.Open(dir)
	if err == nil {
		err = to.AddAll(from)
	}
	if err != nil {
		return fmt.Errorf("the programs of the backup in %s: %w", dir, err)
	}
	return nil
}
