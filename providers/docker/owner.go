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

const (
	labelOwner   = "plimsoll.owner"
	labelName    = "plimsoll.name"
	labelExpires = "plimsoll.expires"
	labelRecipe  = "plimsoll.recipe"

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
	// dir is empty if there is nowhere to keep locks. Containers then go only by their expiry.
	dir  string
	lock *flock.Flock

	live sync.Map // The names of the containers in use.
	stop context.CancelFunc
	done chan struct{}
}

func newOwner(docker *engine.Client, cacheDir string) *owner {
	o := &owner{engine: docker, id: check.NewID(), done: make(chan struct{})}
	if cacheDir, err := privatefs.CacheDir(cacheDir); err == nil {
		dir := filepath.Join(cacheDir, "owners", record.Hash([]byte(docker.Host))[:16])
		if o.lock = flock.New(filepath.Join(dir, o.id)); privatefs.Dir(dir) == nil && o.lock.Lock() == nil {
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

// labels are those of a new container.
func (o *owner) labels(name string) map[string]string {
	return map[string]string{labelOwner: o.id, labelName: name, labelExpires: time.Now().Add(boxLife).UTC().Format(time.RFC3339)}
}

// adopt must come before a container has the name.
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
		clean = o.tidy(ctx, &c, dead) == nil && clean
	}
	for id, since := range dead {
		if clean && time.Since(since) > engineTime {
			_ = os.Remove(filepath.Join(o.dir, id))
		}
	}
	return clean
}

// tidy goes by name, and so misses a container that was kept or taken over since it was listed.
func (o *owner) tidy(ctx context.Context, c *container.Summary, dead map[string]time.Time) error {
	name := nameOf(c)
	paused := c.State == container.StatePaused
	ended := c.State == container.StateExited || c.State == container.StateDead
	id, kept := holder(c)
	_, inUse := o.live.Load(name)
	_, isDead := dead[id]
	orphan := isDead || id == o.id && !inUse
	expires, err := time.Parse(time.RFC3339, c.Labels[labelExpires])
	switch {
	case err == nil && time.Now().After(expires), orphan && !kept, kept && !inUse && ended:
		return remove(ctx, o.engine, name, paused)
	case orphan && paused:
		return o.engine.ContainerUnpause(ctx, name) // Its supervisor can then count its time, and end.
	}
	return nil
}

// deadOwners says since when each has been known to be dead.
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
