//go:build linux

package gvisor

import (
	"fmt"

	"github.com/plimsoll-sandbox/plimsoll/providers/gvisor/internal/cache"
)

func install(config Config, from string) (digest string, err error) {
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
