package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/encryption"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
	"github.com/plimsoll-sandbox/plimsoll/sessions/postgres"
	"github.com/plimsoll-sandbox/plimsoll/sessions/sqlite"
)

// openStore opens the sessions' store: PostgreSQL if there is a URL, or else SQLite in the state folder. It
// returns nil if sessions or their store are turned off.
func openStore(ctx context.Context, s *settings.Settings, logger *slog.Logger) (store sessions.Store, err error) {
	if s.DisableStore || s.DisableSessions {
		return store, nil
	}
	// The stores read the file too, but their errors would be put down to other settings.
	if _, err := encryption.ReadKeys(s.EncryptionKeyFile); err != nil {
		return nil, fmt.Errorf("PLIMSOLL_ENCRYPTION_KEY_FILE: %w", err)
	}
	if s.DatabaseURL != "" {
		store, err = postgres.Open(ctx, postgres.Config{
			URL:         s.DatabaseURL,
			Connections: s.DatabaseConnections,
			Lease:       s.Lease,
			KeyFile:     s.EncryptionKeyFile,
			Logger:      logger,
		})
		if err != nil {
			return nil, fmt.Errorf("PLIMSOLL_DATABASE_URL: %w", err)
		}
		return store, nil
	}
	dir, err := s.StateFolder()
	if err == nil {
		store, err = sqlite.OpenWith(ctx, sqlite.Config{Dir: dir, KeyFile: s.EncryptionKeyFile, Logger: logger})
	}
	if errors.Is(err, encryption.ErrKey) || (err != nil && s.EncryptionKeyFile != "") {
		return nil, err // Turning the store off is no way to mend this.
	}
	if err != nil {
		return nil, fmt.Errorf("PLIMSOLL_STATE_DIR: %w (PLIMSOLL_STORE=off needs no folder)", err)
	}
	return store, nil
}
