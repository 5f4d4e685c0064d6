package docker

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/gofrs/flock"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/privatefs"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker/internal/engine"
	"github.com/plimsoll-sandbox/plimsoll/record"
)

// This file removes the containers that a provider has lost track of, or left behind when it died.

const (
	labelOwner      = "plimsoll.owner"
	labelName       = "plimsoll.name"
	labelExpires    = "plimsoll.expires"
	labelSpecDigest = "plimsoll.recipe"

	// boxLife is when any provider may remove a box, whoever made it.
	boxLife = 30 * 24 * time.Hour
	// Sweeps come often at first, to catch a container that a dead owner's last request was
	// still making. The wait doubles up to sweepEvery.
	secondSweep = time.Second
	sweepEvery  = time.Minute
)

// An owner is one running provider. It labels its containers with its ID, and holds a
// lock on a file of that name. A lock that can be taken is proof that its owner has died.
type owner struct {
	engine *engine.Client
	id     string
	// dir holds the lock files of all owners on this engine. It is empty if there is nowhere to keep them,
	// and a dead owner's containers are then removed only when they expire.
	dir  string
	lock *flock.Flock

	live sync.Map // The names of the containers in use.
	stop context.CancelFunc
	done chan struct{}
}

// newOwner takes its lock, sweeps once, and goes on sweeping until it is closed.
func newOwner(docker *engine.Client, cacheDir string) *owner {
	o := &owner{engine: docker, id: check.NewID(), done: make(chan struct{})}
	if cacheDir, err := privatefs.CacheDir(cacheDir); err == nil {
		dir := filepath.Join(cacheDir, "owners", record.Hash([]byte(docker.Host))[:16])
		o.lock = flock.New(filepath.Join(dir, o.id))
		if privatefs.Dir(dir) == nil && o.lock.Lock() == nil {
			o.dir = dir
		}
	}
	var ctx context.Context
	ctx, o.stop = context.WithCancel(context.Background())
	o.sweep(ctx)
	go func() {
		defer close(o.done)
		for wait := secondSweep; ; wait = min(2*wait, sweepEvery) {
			select {
			case <-time.After(wait):
				o.sweep(ctx)
			case <-ctx.Done():
				return
			}
		}
	}()
	return o
}

// labels returns the labels for a new container.
func (o *owner) labels(name string) map[string]string {
	return map[string]string{
		labelOwner:   o.id,
		labelName:    name,
		labelExpires: time.Now().Add(boxLife).UTC().Format(time.RFC3339),
	}
}

// adopt marks a name as in use. It must be called before a container has the name, or a sweep could
// remove it.
func (o *owner) adopt(name string) { o.live.Store(name, true) }

func (o *owner) disown(name string) { o.live.Delete(name) }

// sweep removes the containers that no living provider uses and that are not waiting for one.
// It reports whether it got them all.
func (o *owner) sweep(ctx context.Context) (clean bool) {
	ctx, cancel := context.WithTimeout(ctx, engineTime)
	defer cancel()
	dead := o.deadOwners()
	containers, err := o.engine.List(ctx, labelOwner)
	if err != nil {
		return false
	}
	clean = true
	for _, c := range containers {
		if o.tidy(ctx, &c, dead) != nil {
			clean = false
		}
	}
	// A dead owner's lock file stays until its last request to the engine must have finished.
	for id, since := range dead {
		if clean && time.Since(since) > engineTime {
			_ = os.Remove(filepath.Join(o.dir, id))
		}
	}
	return clean
}

// tidy removes one container if nobody needs it. It acts on the name that was listed, so it cannot
// touch a container that has since been kept or taken over.
func (o *owner) tidy(ctx context.Context, c *container.Summary, dead map[string]time.Time) error {
	name := nameOf(c)
	paused := c.State == container.StatePaused
	ended := c.State == container.StateExited || c.State == container.StateDead
	id, kept := holder(c)
	_, inUse := o.live.Load(name)
	_, isDead := dead[id]
	orphan := isDead || (id == o.id && !inUse)
	expires, err := time.Parse(time.RFC3339, c.Labels[labelExpires])
	expired := err == nil && time.Now().After(expires)
	switch {
	case expired, orphan && !kept, kept && !inUse && ended:
		return remove(ctx, o.engine, name, paused)
	case orphan && paused:
		return o.engine.ContainerUnpause(ctx, name) // Its supervisor must run in order to end the box if no host attaches.
	}
	return nil
}

// deadOwners returns the owners whose locks are free, and since when each has been known to be dead.
// The first to notice writes to the lock file, so that the file's time records the moment for all.
func (o *owner) deadOwners() map[string]time.Time {
	dead := map[string]time.Time{}
	entries, _ := os.ReadDir(o.dir)
	for _, entry := range entries {
		path := filepath.Join(o.dir, entry.Name())
		lock := flock.New(path, flock.SetFlag(os.O_RDWR))
		if locked, _ := lock.TryLock(); locked {
			if info, err := entry.Info(); err == nil && info.Size() > 0 {
				dead[entry.Name()] = info.ModTime()
			} else if os.WriteFile(path, []byte("dead"), 0o600) == nil {
				dead[entry.Name()] = time.Now()
			}
		}
		_ = lock.Close()
	}
	return dead
}

// close leaves the lock file for a later start if any container could not be removed.
func (o *owner) close() {
	o.stop()
	<-o.done
	if o.dir != "" {
		if o.sweep(context.Background()) {
			_ = os.Remove(o.lock.Path())
		}
		_ = o.lock.Close()
	}
}
