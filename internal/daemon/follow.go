package daemon

import (
	"context"
	"log/slog"
	"os"
	"time"
)

const (
	followEvery = 250 * time.Millisecond
	retryEvery  = time.Second
)

// files notices when any of some paths is written or replaced. It follows links, as a
// Kubernetes secret needs.
type files struct {
	paths []string
	seen  []os.FileInfo
	// failure is that of the last load, which is then tried again: its cause may lie in another file, or pass.
	failure error
	tried   time.Time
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

// reload loads if the files are new, or a retry is due. A load that fails must have changed nothing.
func (f *files) reload(isNew bool, logger *slog.Logger, what string, load func() error) {
	if !isNew && (f.failure == nil || time.Since(f.tried) < retryEvery) {
		return
	}
	before := f.failure
	if f.failure, f.tried = load(), time.Now(); f.failure == nil {
		logger.Info("reloaded", "what", what)
	} else if isNew || f.failure.Error() != before.Error() {
		logger.Error("a file is bad, so the old settings stay in force", "what", what, "error", f.failure)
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
			if !changed {
				watched.reload(pending, logger, what, load)
			}
			pending = changed
		}
	}()
	return nil
}
