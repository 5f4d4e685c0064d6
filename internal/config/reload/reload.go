// Package reload keeps a running server up to date with the files that its operator edits: the
// callers, the TLS certificate and any other. A bad file is logged, and the last good one stays
// in force. The daemon and `plimsoll mcp --http` both use it.
package reload

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/wait"
)

const (
	pollEvery  = 250 * time.Millisecond
	retryEvery = time.Second
)

// Follow calls load now, and returns its error. If there is none, it calls load again after each
// change to the paths, until ctx ends. A load that fails must leave the old settings as they were.
// The log calls the files what.
func Follow(ctx context.Context, logger *slog.Logger, what string, load func() error, paths ...string) error {
	w := newWatcher(logger, what, load, paths...)
	if err := load(); err != nil {
		return err
	}
	go func() {
		// A file that is being written in place may be valid half way through. So a change is
		// loaded only at the first poll that finds no further change.
		changedBefore := false
		for wait.For(ctx, pollEvery) {
			changed := w.changed()
			if !changed {
				w.reloadIfDue(changedBefore)
			}
			changedBefore = changed
		}
	}()
	return nil
}

// A watcher notices when any of some files is written or replaced, and loads them again. It follows
// symbolic links, since that is how Kubernetes updates a secret. It is not safe for concurrent use.
type watcher struct {
	logger *slog.Logger
	what   string
	load   func() error
	paths  []string

	// seen has the metadata of each path at the last look, or nil where there was no file.
	seen []os.FileInfo
	// failure is the error of the last reload. A failed reload is retried even if the files do not
	// change, since its cause may be temporary, or lie in a file that is not watched.
	failure error
	triedAt time.Time
}

// newWatcher must be called before the first load, so that a change during that load is noticed.
func newWatcher(logger *slog.Logger, what string, load func() error, paths ...string) *watcher {
	w := &watcher{
		logger: logger,
		what:   what,
		load:   load,
		paths:  paths,
		seen:   make([]os.FileInfo, len(paths)),
	}
	w.changed()
	return w
}

// changed reports whether any file's metadata has changed since the last call.
func (w *watcher) changed() bool {
	changed := false
	for i, path := range w.paths {
		now, _ := os.Stat(path)
		if !sameMetadata(w.seen[i], now) {
			changed = true
		}
		w.seen[i] = now
	}
	return changed
}

// sameMetadata takes nil for a file that does not exist.
func sameMetadata(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size() && a.Mode() == b.Mode()
}

// reloadIfDue loads the files if they have changed, or if it is time to retry a failure. A retry
// that fails in the same way is not logged again.
func (w *watcher) reloadIfDue(changed bool) {
	retryDue := w.failure != nil && time.Since(w.triedAt) >= retryEvery
	if !changed && !retryDue {
		return
	}
	previous := w.failure
	w.failure = w.load()
	w.triedAt = time.Now()
	switch {
	case w.failure == nil:
		w.logger.Info("reloaded", "what", w.what)
	case changed || w.failure.Error() != previous.Error():
		w.logger.Error("a file is bad, so the old settings stay in force", "what", w.what, "error", w.failure)
	}
}
