package daemon

import (
	"context"
	"fmt"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
	"github.com/plimsoll-sandbox/plimsoll/sessions/postgres"
	"github.com/plimsoll-sandbox/plimsoll/sessions/sqlite"
)

// openStore opens the sessions' store: PostgreSQL if there is a URL, or else SQLite in the state folder. It
// returns nil if sessions or their store are turned off.
func openStore(ctx context.Context, s *settings.Settings) (store sessions.Store, err error) {
	if s.DisableStore || s.DisableSessions {
		return store, nil
	}
	if s.DatabaseURL != "" {
		store, err = postgres.Open(ctx, postgres.Config{
			URL:         s.DatabaseURL,
			Connections: s.DatabaseConnections,
			Lease:       s.Lease,
		})
		if err != nil {
			return nil, fmt.Errorf("PLIMSOLL_DATABASE_URL: %w", err)
		}
		return store, nil
	}
	dir, err := s.StateFolder()
	if err == nil {
		store, err = sqlite.Open(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("PLIMSOLL_STATE_DIR: %w (PLIMSOLL_STORE=off needs no folder)", err)
	}
	return store, nil
}
