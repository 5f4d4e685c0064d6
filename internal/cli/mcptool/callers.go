package mcptool

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/callers"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// callersFresh is how long a revoked token may go on working.
const callersFresh = time.Second

// A caller is whom an HTTP request's token belongs to. On stdio it is zero.
type caller struct {
	name  string
	floor sandbox.Isolation
}

func callerOf(req mcp.Request) caller {
	extra := req.GetExtra()
	if extra == nil || extra.TokenInfo == nil {
		return caller{}
	}
	return caller{extra.TokenInfo.UserID, extra.TokenInfo.Extra["floor"].(sandbox.Isolation)}
}

// callersFile follows the file that `plimsoll callers` keeps. A bad file leaves the last good one in force.
type callersFile struct {
	path   string
	logger *slog.Logger

	mu   sync.Mutex
	file *callers.File
	read time.Time
}

func (f *callersFile) current() *callers.File {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.read) >= callersFresh {
		f.read = time.Now()
		if file, err := callers.Read(f.path); err == nil {
			f.file = file
		} else {
			f.logger.Error("the callers file is bad, so the old callers stay in force", "error", err)
		}
	}
	return f.file
}

// verify sets UserID, by which the SDK keeps one caller out of another's MCP sessions.
func (f *callersFile) verify(_ context.Context, token string, _ *http.Request) (*auth.TokenInfo, error) {
	hash := record.Hash([]byte(token))
	for name, entry := range f.current().Callers {
		for _, known := range entry.Tokens {
			if known.SHA256 == hash && known.Live(time.Now()) {
				return &auth.TokenInfo{UserID: name, Extra: map[string]any{"floor": entry.MinimumIsolation}}, nil
			}
		}
	}
	return nil, auth.ErrInvalidToken
}
