// Package gvisor is the provider that runs each sandbox under gVisor, which it starts itself: there is no
// container engine. Its tier is [sandbox.IsolationKernel].
//
// Every box is restored from a template in which Python has already imported numpy, pandas and matplotlib. A
// session's box is checkpointed, so its variables survive sleep, restarts and forks. docs/gvisor.md says how far.
//
// It needs Linux, and root unless [Config.Rootless] is set. `make gvisor` builds the rest.
package gvisor

import (
	"context"
	"errors"
	"fmt"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Config holds the provider's settings. After `make gvisor`, the zero Config is ready to use.
type Config struct {
	// Runsc is the path of a runsc, such as an official release's. The default is the one that `make gvisor` built.
	Runsc string
	// Image is the path of an image built from docker/Dockerfile: an archive, as `docker save` writes it, or an OCI
	// layout. It may also be the digest, "sha256:" and all, of a root file system that the cache folder has. The
	// default is the one that `make gvisor` built.
	Image string
	// Rootless runs boxes in a user namespace, with no cgroup. Nothing then limits a box's use of processors, and
	// only its supervisor limits its memory and its processes.
	Rootless bool

	// MaxBoxes is by default one for each 512 MiB of the machine's memory.
	sandbox.Boxes

	// CacheDir holds the programs, the root file systems, the templates, and a folder for each box. Providers may
	// share it. The default is "plimsoll" in the user's cache folder.
	CacheDir string
	// BackupDir, if set, is a folder that [BackUp] may have written to. Its programs are brought into CacheDir, and
	// root will run them, so give only a folder that you trust.
	BackupDir string
}

// [New] wraps one of these errors if the machine lacks something. Test for them with [errors.Is].
var (
	ErrNotLinux = errors.New("gVisor runs only on Linux")
	ErrNotRoot  = errors.New("only root can give a box a cgroup")
	ErrNotBuilt = errors.New("it has not been built")
)

// New starts the provider, and proves its tier with a real run in a restored box. The first start with a new
// runsc, image or set of limits takes some seconds, to make the template.
func New(ctx context.Context, config Config) (*sandbox.Provider, error) {
	provider, err := start(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("gvisor: %w", err)
	}
	return provider, nil
}

// Install puts [Config.Runsc] and [Config.Image] in [Config.CacheDir], as the defaults there, and returns the root
// file system's digest. Whichever of the two is empty is taken from the cache folder from, where `make gvisor` has
// run, or stays as it is if from is empty too. They become the defaults only once code has run in a box of theirs.
// Install removes nothing, so sleeping sessions keep what they need.
// The provider runs that runsc as root, so trust its source as you would this program's.
func Install(ctx context.Context, config Config, from string) (digest string, err error) {
	digest, err = install(ctx, config, from)
	if err != nil {
		return "", fmt.Errorf("gvisor: %w", err)
	}
	return digest, nil
}

// BackUp copies, from a cache folder into dir, each runsc and root file system that the checkpoints of these
// templates need. It returns the paths of those that the cache folder lacks.
func BackUp(cacheDir string, templates []string, dir string) (missing []string, err error) {
	missing, err = backUp(cacheDir, templates, dir)
	if err != nil {
		return nil, fmt.Errorf("gvisor: %w", err)
	}
	return missing, nil
}
