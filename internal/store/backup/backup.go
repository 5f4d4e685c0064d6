// Package backup copies a store into a new state folder, while daemons go on using it.
package backup

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/privatefs"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/sqlitefile"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/sqlstore"
)

// A Source writes the store as it is at one instant into the empty file at a path.
type Source func(ctx context.Context, path string) error

// Write makes a backup in dir, which must be new or empty. addFiles is called to put there whatever else the copied
// sessions need. They must go in its subfolder "gvisor". If anything fails, all that was written is removed.
// After a crash, no daemon opens it.
func Write(ctx context.Context, from Source, dir string, addFiles func(sqlstore.Copied) error) (_ sqlstore.Copied, err error) {
	dir, err = filepath.Abs(dir)
	if err != nil {
		return sqlstore.Copied{}, err
	}
	if err := privatefs.Dir(dir); err != nil {
		return sqlstore.Copied{}, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return sqlstore.Copied{}, err
	}
	// Even an empty disk has lost+found.
	if slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() != "lost+found" }) {
		return sqlstore.Copied{}, fmt.Errorf("%s is not empty: a backup overwrites nothing, so give it a new folder", dir)
	}
	unfinished := filepath.Join(dir, sqlitefile.Unfinished)
	// SQLite would make the file readable by all. This also keeps a second backup out of the folder.
	file, err := os.OpenFile(unfinished, os.O_CREATE|os.O_EXCL|os.O_RDWR, 0o600)
	if err != nil {
		return sqlstore.Copied{}, err
	}
	copied, err := fill(ctx, from, unfinished, addFiles)
	err = errors.Join(err, file.Sync(), file.Close())
	if err == nil {
		err = os.Rename(unfinished, filepath.Join(dir, sqlitefile.Name))
	}
	if err != nil {
		for _, name := range []string{"gvisor", sqlitefile.Unfinished + "-journal", sqlitefile.Unfinished} {
			_ = os.RemoveAll(filepath.Join(dir, name))
		}
		return sqlstore.Copied{}, err
	}
	if folder, err := os.Open(dir); err == nil {
		_ = folder.Sync() // This makes the name durable. Not every system can sync a folder.
		_ = folder.Close()
	}
	return copied, nil
}

func fill(ctx context.Context, from Source, path string, addFiles func(sqlstore.Copied) error) (sqlstore.Copied, error) {
	if err := from(ctx, path); err != nil {
		return sqlstore.Copied{}, err
	}
	db, err := openCopy(path)
	if err != nil {
		return sqlstore.Copied{}, err
	}
	copied, err := sqlstore.Detach(ctx, db)
	if err := errors.Join(err, db.Close()); err != nil {
		return copied, err
	}
	return copied, addFiles(copied)
}

// openCopy needs no journal, since a copy that fails is deleted.
func openCopy(path string) (*sql.DB, error) {
	return sqlitefile.Open(path, url.Values{"_pragma": {"journal_mode(OFF)", "synchronous(OFF)"}})
}

// Folder is the Source for the SQLite store in a state folder.
func Folder(dir string) Source {
	return func(ctx context.Context, to string) error {
		path, err := filepath.Abs(filepath.Join(dir, sqlitefile.Name))
		if err != nil {
			return err
		}
		if _, err := os.Stat(path); err != nil {
			return fmt.Errorf("there is no store to back up: %w", err)
		}
		db, err := sqlitefile.Open(path, url.Values{"mode": {"ro"}, "_pragma": {"busy_timeout(5000)"}})
		if err != nil {
			return err
		}
		defer db.Close()
		// This reads in one transaction, and leaves out the room that deleted data has left.
		_, err = db.ExecContext(ctx, "VACUUM INTO $1", to)
		return err
	}
}

// Database is the Source for a store in PostgreSQL.
func Database(db *sql.DB) Source {
	return func(ctx context.Context, path string) error {
		snapshot, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
		if err != nil {
			return err
		}
		defer func() { _ = snapshot.Rollback() }() // It has written nothing.
		to, err := openCopy(path)
		if err != nil {
			return err
		}
		return errors.Join(sqlstore.CopyTables(ctx, snapshot, to), to.Close())
	}
}
