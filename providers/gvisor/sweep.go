//go:build linux

package gvisor

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/wait"
	"github.com/plimsoll-sandbox/plimsoll/providers/gvisor/internal/cache"
)

// This file removes boxes, and whatever a crash has left of them. A box's folder is made first and removed last, so
// it leads to all the rest.

const (
	// Sweeps come often at first, to catch the boxes that end because their daemon has died. The wait doubles up to
	// sweepEvery.
	secondSweep = 250 * time.Millisecond
	sweepEvery  = 30 * time.Second
	// destroyTime is how long a killed box has to end. After that, a later sweep tries again.
	destroyTime = 10 * time.Second
)

// destroy ends a box's processes, and removes its cgroup and its folder.
func destroy(folder *cache.Folder) {
	id := filepath.Base(folder.Dir())
	group := cgroup{root: cgroupRoot, name: id}
	if eventually(func() bool { return !killAll(id) }) && eventually(func() bool { return group.remove() == nil }) {
		folder.Remove()
	} else {
		folder.Release()
	}
}

// eventually tries a step until it succeeds, and reports whether it did within destroyTime.
func eventually(step func() bool) bool {
	for start := time.Now(); time.Since(start) < destroyTime; time.Sleep(5 * time.Millisecond) {
		if step() {
			return true
		}
	}
	return false
}

// sweep destroys what no living provider holds, except the running boxes that a stored session names.
func (p *boxProvider) sweep() {
	for _, name := range p.files.Folders() {
		dir, _ := p.files.FolderPath(name)
		// This is checked before the lock is taken too, since holding that would make an Attach fail.
		if awaitsHost(dir) {
			continue
		}
		folder := p.files.TakeFolder(name)
		switch {
		case folder == nil:
		case awaitsHost(dir):
			folder.Release()
		default:
			destroy(folder)
		}
	}
}

func awaitsHost(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, confirmedFile))
	return err == nil && kernelPID(dir) != 0
}

func (p *boxProvider) keepSweeping(ctx context.Context) {
	for delay := secondSweep; wait.For(ctx, delay); delay = min(2*delay, sweepEvery) {
		p.sweep()
		p.touchCurrent()
	}
}
