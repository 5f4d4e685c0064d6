package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// This file is the part of a backup that is the same for both databases. A backup is always a SQLite database. Its
// values are copied as they are, so it needs no key, and is encrypted if the store is.

// CopyTables fills an empty SQLite database with the store that a transaction reads, in that store's own format.
func CopyTables(ctx context.Context, from *sql.Tx, to *sql.DB) error {
	var version int
	if err := from.QueryRowContext(ctx, "SELECT version FROM format").Scan(&version); err != nil {
		return err
	}
	if err := checkFormat(version, len(migrations)); err != nil {
		return err
	}
	tx, err := to.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // After a commit this does nothing.
	for _, step := range append([]string{formatTable}, migrations[:version]...) {
		if _, err := tx.ExecContext(ctx, step); err != nil {
			return err
		}
	}
	tables, err := queryTexts(ctx, tx, "SELECT name FROM sqlite_schema WHERE type = 'table'")
	for i := 0; i < len(tables) && err == nil; i++ {
		err = copyTable(ctx, from, tx, tables[i])
	}
	if err != nil {
		return err
	}
	return tx.Commit()
}

func copyTable(ctx context.Context, from, to *sql.Tx, table string) error {
	rows, err := from.QueryContext(ctx, "SELECT * FROM "+table) //nolint:gosec // The name is from our own schema.
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	insert, err := to.PrepareContext(ctx, fmt.Sprintf("INSERT INTO %s VALUES (%s)", table, placeholders(len(columns))))
	if err != nil {
		return err
	}
	defer insert.Close()
	values := make([]any, len(columns))
	for rows.Next() {
		if err := rows.Scan(pointersTo(values)...); err != nil {
			return err
		}
		if _, err := insert.ExecContext(ctx, values...); err != nil {
			return err
		}
	}
	return rows.Err()
}

// A Copied says what a backup has.
type Copied struct {
	Sessions  int
	Encrypted bool
	// Templates are those that its checkpoints need.
	Templates []string
}

// Detach makes a copy of a store independent of the daemons that have the original.
func Detach(ctx context.Context, db *sql.DB) (copied Copied, err error) {
	var version int
	var keyringRow []byte
	const query = "SELECT version, (SELECT COUNT(*) FROM sessions), (SELECT value FROM assets WHERE name = $1) FROM format"
	if err := db.QueryRowContext(ctx, query, keyringAsset).Scan(&version, &copied.Sessions, &keyringRow); err != nil {
		return copied, err
	}
	copied.Encrypted = len(keyringRow) > 0
	if copied.Encrypted && keyringRow[0] != stageDone {
		return copied, errors.New("the store is only partly encrypted: let a daemon with the key finish that first")
	}
	if err := checkFormat(version, len(migrations)); err != nil {
		return copied, err
	}
	// A daemon on the copy would otherwise take over the original's boxes, or destroy them. A claim of 1 has a lease
	// that has run out, so its call is recorded as lost.
	if _, err := db.ExecContext(ctx, "UPDATE sessions SET box = '', claimed = MIN(claimed, 1) WHERE box <> '' OR claimed > 1"); err != nil {
		return copied, err
	}
	if version >= 2 {
		copied.Templates, err = queryTexts(ctx, db, "SELECT name FROM templates WHERE "+templateIsNeeded)
	}
	return copied, err
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func queryTexts(ctx context.Context, db querier, query string) (texts []string, _ error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var text string
		if err := rows.Scan(&text); err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, rows.Err()
}
