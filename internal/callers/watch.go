package callers

import (
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/server"
)

// A Watcher authenticates against the file as it is now, so that a revoked token
// stops at its very next call. A bad file leaves the last good one in force.
type Watcher struct {
	path   string
	logger *slog.Logger

	mu     sync.Mutex
	seen   os.FileInfo
	byHash map[string]known
}

type known struct {
	caller server.Caller
	token  Token
}

// Watch fails if the file is not good to begin with.
func Watch(path string, logger *slog.Logger) (*Watcher, error) {
	w := &Watcher{path: path, logger: logger}
	w.seen, _ = os.Stat(path)
	return w, w.load()
}

// Empty reports whether there is no token at all.
func (w *Watcher) Empty() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.byHash) == 0
}

// Authenticate implements [server.Authenticator].
func (w *Watcher) Authenticate(token string) (server.Caller, bool) {
	hash := record.Hash([]byte(token))
	w.mu.Lock()
	defer w.mu.Unlock()
	if now, _ := os.Stat(w.path); changed(w.seen, now) {
		w.seen = now
		if err := w.load(); err != nil {
			w.logger.Error("the callers file is bad, so the old callers stay in force", "error", err)
		}
	}
	found, ok := w.byHash[hash]
	return found.caller, ok && found.token.Live(time.Now())
}

func changed(before, now os.FileInfo) bool {
	if before == nil || now == nil {
		return before != now
	}
	return !os.SameFile(before, now) || !before.ModTime().Equal(now.ModTime()) || before.Size() != now.Size()
}

func (w *Watcher) load() error {
	file, err := Read(w.path)
	if err != nil {
		return err
	}
	w.byHash = map[string]known{}
	for name, entry := range file.Callers {
		for _, token := range entry.Tokens {
			w.byHash[token.SHA256] = known{server.Caller{Name: name, MinimumIsolation: entry.MinimumIsolation}, token}
		}
	}
	return nil
}
