//go:build linux

package gvisor

import (
	"context"
	"fmt"

	"github.com/plimsoll-sandbox/plimsoll/providers/gvisor/internal/cache"
)

func install(ctx context.Context, config Config, from string) (digest string, err error) {
	files, err := cache.Open(config.CacheDir)
	if err != nil {
		return "", err
	}
	if from != "" {
		config, err = takeFrom(cache.Another(from), files, config)
		if err != nil {
			return "", err
		}
	}
	found, err := findPrograms(files, config)
	if err != nil {
		return "", err
	}
	// A daemon that works must not be left with parts that do not.
	config.PoolSize = -1
	proved, err := start(ctx, config)
	if err == nil {
		err = proved.Close()
	}
	if err != nil {
		return "", fmt.Errorf("these parts do not work, so the earlier ones stay in use: %w", err)
	}
	return found.digest(), files.SetDefaults(found.runsc, found.rootFS)
}

// takeFrom fills in the runsc and the image that config leaves out, with the defaults of another cache.
func takeFrom(source, files *cache.Cache, config Config) (Config, error) {
	if config.Runsc == "" {
		id, err := source.Resolve(cache.DefaultRunsc)
		if err != nil {
			return config, fmt.Errorf("%s has no runsc: %w", source.Dir(), err)
		}
		config.Runsc = source.RunscPath(id)
	}
	if config.Image == "" {
		id, err := source.Resolve(cache.DefaultRootFS)
		if err != nil {
			return config, fmt.Errorf("%s has no root file system: %w", source.Dir(), err)
		}
		config.Image = "sha256:" + id
		return config, files.CopyRootFS(source, id)
	}
	return config, nil
}
