// Package postgres keeps sessions in PostgreSQL, so that any of several daemons can serve any
// session. docs/scaling.md says how they take turns.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/encryption"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/sqlstore"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

// Config says how to reach the database. URL is required, and zero in any other field means its default.
type Config struct {
	// URL is a connection string as libpq takes it. The tables go into the first schema of its
	// search path. A pooler in between must keep one server connection for each of ours.
	URL string
	// Connections is the most that this process opens. The default is 16.
	Connections int
	// Lease is how long a daemon may be silent during a call before another records the call as lost. The
	// default is 10 seconds, and the least is one second.
	Lease time.Duration
	// KeyFile, if set, has the key that the store is encrypted with. A store that is not yet is encrypted as it
	// opens, and cannot be opened without its key again. docs/encryption.md has the format.
	KeyFile string
	// Logger is told when encryption is turned on or its key is rotated. The default discards.
	Logger *slog.Logger
}

// Open connects, and makes or migrates the tables. Close it after the manager that uses it.
func Open(ctx context.Context, config Config) (sessions.Store, error) {
	lease := cmp.Or(config.Lease, 10*time.Second)
	if lease < time.Second || config.Connections < 0 {
		return nil, errors.New("postgres: the lease must be at least a second, and the connections at least one")
	}
	keys, err := encryption.ReadKeys(config.KeyFile)
	if err != nil {
		return nil, err
	}
	parsed, err := pgx.ParseConfig(config.URL)
	if err != nil || config.URL == "" {
		// The parser's own error can quote the password.
		return nil, errors.New("postgres: that is not a connection string such as postgres://user:password@host/database")
	}
	parsed.ConnectTimeout = cmp.Or(parsed.ConnectTimeout, 3*time.Second)
	settings := takeSettings(parsed.RuntimeParams, lease)

	db := stdlib.OpenDB(*parsed, stdlib.OptionAfterConnect(settings.apply))
	db.SetMaxIdleConns(0) // The store has its own pool, and returns a connection to this one only when it is broken.
	opening, alone, err := awaitTurnToOpen(ctx, db)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("postgres: %w", err), db.Close())
	}
	defer opening.Close()
	opened, err := sqlstore.New(ctx, db, sqlstore.Dialect{
		Blob:          "BYTEA",
		Text:          `TEXT COLLATE "C"`,
		Begin:         "BEGIN",
		Connections:   cmp.Or(config.Connections, 16),
		Timeout:       lease + 5*time.Second,
		Lease:         lease,
		Now:           "(EXTRACT(EPOCH FROM clock_timestamp()) * 1000000)::BIGINT",
		MigrationLock: "SELECT pg_advisory_xact_lock(hashtext('plimsoll'))",
		Lock:          "SELECT pg_advisory_xact_lock(hashtext('plimsoll chunks'), hashtext($1))",
		Attach:        "SELECT pg_advisory_lock_shared" + inUseLock,
		Conversion:    sqlstore.Conversion{Guard: guard, Rebuild: rebuild},
		Explain:       explain,
	})
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	if err := opened.Unlock(ctx, sqlstore.Encryption{Keys: keys, Alone: alone, Logger: config.Logger}); err != nil {
		return nil, errors.Join(fmt.Errorf("postgres: %w", err), opened.Close())
	}
	return opened, nil
}

// settings are run-time parameters, by name. They are set once a connection is open, because
// PgBouncer refuses a client that asks for them as it connects.
type settings map[string]string

// takeSettings returns the settings that the store depends on, and removes them from a URL's parameters.
func takeSettings(params map[string]string, lease time.Duration) settings {
	taken := settings{
		// A daemon that freezes inside a transaction must not keep its locks.
		"idle_in_transaction_session_timeout": strconv.FormatInt(lease.Milliseconds()/2, 10),
		// An answer is acknowledged when its commit returns, whatever the server's default.
		"synchronous_commit":            cmp.Or(params["synchronous_commit"], "on"),
		"default_transaction_isolation": "read committed",
	}
	if path, ok := params["search_path"]; ok {
		taken["search_path"] = path
	}
	for name := range taken {
		delete(params, name)
	}
	return taken
}

func (s settings) apply(ctx context.Context, conn *pgx.Conn) error {
	batch := &pgx.Batch{}
	for name, value := range s {
		batch.Queue("SELECT set_config($1, $2, false)", name, value)
	}
	err := conn.SendBatch(ctx, batch).Close()
	if err != nil {
		// The driver would leave the connection open.
		_ = conn.Close(ctx)
	}
	return err
}

// explain rewords the driver's errors, which hold the database's address and user. A caller must not see
// those.
func explain(err error) error {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		if _, connecting := errors.AsType[*pgconn.ConnectError](err); connecting {
			return fmt.Errorf("the database takes no connections (SQLSTATE %s)", failure.Code)
		}
		const diskFull = "53100"
		if failure.Code == diskFull {
			return fmt.Errorf("%w at the database", store.ErrFull)
		}
		return fmt.Errorf("the database failed: %s (SQLSTATE %s)", failure.Message, failure.Code)
	}
	return errors.New("the database cannot be reached")
}
