package daemon

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/callers"
	"github.com/plimsoll-sandbox/plimsoll/server"
)

// watcher authenticates against the file as it is now, so that a revoked token
// stops at its very next call. A bad file leaves the last good one in force.
type watcher struct {
	path   string
	logger *slog.Logger

	mu     sync.Mutex
	file   *files
	byHash map[string]known
}

type known struct {
	caller server.Caller
	token  callers.Token
}

// watch fails if the file is not good to begin with.
func watch(path string, logger *slog.Logger) (*watcher, error) {
	w := &watcher{path: path, logger: logger, file: newFiles(path)}
	return w, w.load()
}

func (w *watcher) empty() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.byHash) == 0
}

// Authenticate implements [server.Authenticator].
func (w *watcher) Authenticate(ctx context.Context, token string) (server.Caller, error) {
	return w.AuthenticateHash(ctx, sha256.Sum256([]byte(token)))
}

// AuthenticateHash implements [server.HashAuthenticator].
func (w *watcher) AuthenticateHash(_ context.Context, sum [sha256.Size]byte) (server.Caller, error) {
	hash := hex.EncodeToString(sum[:])
	w.mu.Lock()
	defer w.mu.Unlock()
	w.file.reload(w.file.changed(), w.logger, "callers", w.load)
	if found, ok := w.byHash[hash]; ok && found.token.Live(time.Now()) {
		return found.caller, nil
	}
	return server.Caller{}, server.ErrUnknownToken
}

func (w *watcher) load() error {
	file, err := callers.Read(w.path)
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
