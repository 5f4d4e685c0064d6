package reload

import (
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/callers"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// compareEvery bounds how long an edit that leaves the file's metadata as it was goes unnoticed.
const compareEvery = time.Second

// A Caller is whom a token belongs to.
type Caller struct {
	Name             string
	MinimumIsolation sandbox.Isolation
}

// Callers looks tokens up in the callers file. It checks the file at each lookup, and not on a
// timer, so that a revoked token stops at its very next request. It is safe for concurrent use.
type Callers struct {
	path   string
	logger *slog.Logger

	mu      sync.Mutex
	watcher *watcher
	// byHash has each token under its SHA-256 in hex.
	byHash map[string]knownToken
	// digest is the hash of what the file held at comparedAt.
	digest     [sha256.Size]byte
	comparedAt time.Time
}

type knownToken struct {
	caller Caller
	token  callers.Token
}

// WatchCallers reads the callers file at path. If that fails, it returns the error together with a
// Callers that knows no token until the file changes.
func WatchCallers(logger *slog.Logger, path string) (*Callers, error) {
	c := &Callers{path: path, logger: logger}
	c.watcher = newWatcher(logger, "callers", c.load, path)
	c.contentChanged()
	return c, c.load()
}

// Empty reports whether the file had no callers when it was last loaded.
func (c *Callers) Empty() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.byHash) == 0
}

// Lookup returns the caller whose token has this SHA-256, unless that token has expired.
func (c *Callers) Lookup(tokenHash [sha256.Size]byte) (_ Caller, ok bool) {
	hash := hex.EncodeToString(tokenHash[:])
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	changed := c.watcher.changed()
	if changed || now.Sub(c.comparedAt) >= compareEvery {
		changed = c.contentChanged() || changed
	}
	c.watcher.reloadIfDue(changed)

	known, ok := c.byHash[hash]
	if !ok || !known.token.Live(now) {
		return Caller{}, false
	}
	return known.caller, true
}

// contentChanged reports whether the file's bytes have changed since the last call. The metadata is
// not proof enough: one hash can be written over another within a tick of the file system's clock.
func (c *Callers) contentChanged() bool {
	c.comparedAt = time.Now()
	if info := c.watcher.seen[0]; info == nil || !info.Mode().IsRegular() {
		return false // A pipe can be read only once, and load needs that read.
	}
	content, _ := os.ReadFile(c.path) // If it cannot be read, load will say why.
	previous := c.digest
	c.digest = sha256.Sum256(content)
	return c.digest != previous
}

func (c *Callers) load() error {
	file, err := callers.Read(c.path)
	if err != nil {
		return err
	}
	for _, name := range file.EmptyFloors {
		c.logger.Warn("minimum_isolation is empty, so this caller has no floor of its own: give it a tier, or remove the line", "caller", name)
	}
	c.byHash = map[string]knownToken{}
	for name, entry := range file.Callers {
		caller := Caller{Name: name, MinimumIsolation: entry.MinimumIsolation}
		for _, token := range entry.Tokens {
			c.byHash[token.SHA256] = knownToken{caller: caller, token: token}
		}
	}
	return nil
}
