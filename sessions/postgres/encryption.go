package postgres

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/wait"
)

// This file is what changing the store's encryption needs of PostgreSQL.

const (
	// These are the arguments of two advisory locks. Every connection of an open store shares the second.
	openingLock = "(hashtext('plimsoll opening'), hashtext(current_schema()))"
	inUseLock   = "(hashtext('plimsoll in use'), hashtext(current_schema()))"

	// An encrypted value starts with "e", and the name of a blob with "b".
	guard = `ALTER TABLE calls DROP CONSTRAINT IF EXISTS encrypted,
		ADD CONSTRAINT encrypted CHECK (get_byte(answer, 0) IN (ascii('e'), ascii('b'))) NOT VALID`

	pollEvery = 50 * time.Millisecond
)

// awaitTurnToOpen waits until no other daemon is opening the store, and reports whether none has it open. That stays
// so until the connection is closed.
func awaitTurnToOpen(ctx context.Context, db *sql.DB) (_ *sql.Conn, alone bool, _ error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, false, err
	}
	// It polls, because a statement that waited would hold a snapshot, which rebuild waits for. A lock is NULL if
	// there is no schema, which the migration then reports.
	err = poll(ctx, func() *sql.Row {
		return conn.QueryRowContext(ctx, "SELECT COALESCE(pg_try_advisory_lock"+openingLock+", TRUE)")
	})
	if err == nil {
		// This lock ends with its statement.
		err = conn.QueryRowContext(ctx, "SELECT COALESCE(pg_try_advisory_xact_lock"+inUseLock+", FALSE)").Scan(&alone)
	}
	if err != nil {
		return nil, false, errors.Join(err, conn.Close())
	}
	return conn, alone, nil
}

// rebuild first waits for every transaction that could still see a row as it was, since VACUUM would keep that row.
func rebuild(ctx context.Context, db *sql.DB, tables []string, logger *slog.Logger) error {
	var converted int64
	if err := db.QueryRowContext(ctx, "SELECT txid_current()").Scan(&converted); err != nil {
		return err
	}
	logger.InfoContext(ctx, "waiting for the database's older transactions to end, and then rewriting its tables")
	const allAreNewer = `SELECT txid_snapshot_xmin(txid_current_snapshot()) > $1::BIGINT AND NOT EXISTS (SELECT 1 FROM pg_stat_activity
		WHERE datname = current_database() AND age(backend_xmin) >= age(($1::BIGINT % 4294967296)::TEXT::XID))`
	if err := poll(ctx, func() *sql.Row { return db.QueryRowContext(ctx, allAreNewer, converted) }); err != nil {
		return err
	}
	_, err := db.ExecContext(ctx, "VACUUM (FULL, ANALYZE) "+strings.Join(tables, ", "))
	return err
}

// poll repeats a query until it gives true.
func poll(ctx context.Context, query func() *sql.Row) error {
	for {
		var done bool
		if err := query().Scan(&done); err != nil || done {
			return err
		}
		if !wait.For(ctx, pollEvery) {
			return ctx.Err()
		}
	}
}
