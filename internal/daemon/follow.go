package daemon

import (
	"context"
	"log/slog"
	"os"
	"time"
)

const followEvery = 250 * time.Millisecond

// files notices when any of some paths is written or replaced. It follows links, as a
// Kubernetes secret needs.
type files struct {
	paths []string
	seen  []os.FileInfo
}

func newFiles(paths ...string) *files {
	f := &files{paths: paths, seen: make([]os.FileInfo, len(paths))}
	f.changed()
	return f
}

// changed is about the time since it was last asked.
func (f *files) changed() (some bool) {
	for i, path := range f.paths {
		now, _ := os.Stat(path)
		if before := f.seen[i]; before == nil || now == nil {
			some = some || before != now
		} else {
			some = some || !os.SameFile(before, now) || !before.ModTime().Equal(now.ModTime()) || before.Size() != now.Size() || before.Mode() != now.Mode()
		}
		f.seen[i] = now
	}
	return some
}

// reload leaves the old settings in force if load fails, which must then have changed nothing.
func reload(logger *slog.Logger, what string, load func() error) {
	if err := load(); err != nil {
		logger.Error("a file is bad, so the old settings stay in force", "what", what, "error", err)
	} else {
		logger.Info("reloaded", "what", what)
	}
}

// follow loads now, which must work, and then after each change until ctx ends.
func follow(ctx context.Context, logger *slog.Logger, what string, load func() error, paths ...string) error {
	watched := newFiles(paths...)
	if err := load(); err != nil {
		return err
	}
	go func() {
		// A file that is being written in place may be valid half way, so it must first be still.
		for pending := false; ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(followEvery):
			}
			changed := watched.changed()
			if pending && !changed {
				reload(logger, what, load)
			}
			pending = changed
		}
	}()
	return nil
}
