// Package sqlite keeps sessions in a folder, so that they outlive their process. It is apart
// from package sessions so that a program that does not need it links no SQL.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/privatefs"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/sqlstore"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

// scrubAfter is how long a deleted session may stay in the write-ahead log.
const scrubAfter = time.Second

type folder struct {
	*sqlstore.Store
	lock *flock.Flock
	log  *syncer

	mu    sync.Mutex
	scrub *time.Timer
}

// Open opens the store in dir, or makes it, private to this user. Only one process can have
// it open. It must be on a local disk. Close it after the manager that uses it.
func Open(dir string) (_ sessions.Store, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if err := privatefs.Dir(dir); err != nil {
		return nil, err
	}
	f := &folder{lock: flock.New(filepath.Join(dir, "lock"), flock.SetFlag(os.O_CREATE|os.O_RDWR))}
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("%s cannot be written to: %w", dir, err)
	} else if !locked {
		return nil, fmt.Errorf("%s is in use by another process: give each daemon a folder of its own", dir)
	}
	path := filepath.Join(dir, "sessions.db")
	if err := f.open(path); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), f.Close())
	}
	return f, nil
}

func (f *folder) open(path string) error {
	// SQLite would make the file readable by all. Its other files take this one's mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return errors.Unwrap(err)
	}
	_ = file.Close()
	// With synchronous=NORMAL a commit only writes to the log. The syncer does the rest.
	db, err := sql.Open("sqlite", (&url.URL{
		Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: url.Values{"_pragma": {
			"busy_timeout(5000)", "journal_mode(WAL)", "synchronous(NORMAL)", "secure_delete(ON)", "journal_size_limit(16777216)", "cache_size(-16384)",
		}}.Encode(),
	}).String())
	if err != nil {
		return err
	}
	f.log = &syncer{path: path + "-wal"}
	ctx := context.Background()
	f.Store, err = sqlstore.New(ctx, db, sqlstore.Dialect{
		Blob: "BLOB", Begin: "BEGIN IMMEDIATE", Connections: 1, Sync: f.log.sync, Deleted: f.scrubSoon, Explain: explain,
	})
	if err != nil {
		return err
	}
	if err := f.Collect(ctx, true); err != nil {
		return err
	}
	f.emptyLog() // A crash may have come between a deletion and its scrub.
	return nil
}

// emptyLog ignores an error: the log is overwritten in time anyway.
func (f *folder) emptyLog() {
	_ = f.Exec(context.Background(), "PRAGMA wal_checkpoint(TRUNCATE)")
}

func (f *folder) scrubSoon() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.scrub != nil {
		return
	}
	f.scrub = time.AfterFunc(scrubAfter, func() {
		f.mu.Lock()
		f.scrub = nil
		f.mu.Unlock()
		f.emptyLog()
	})
}

func (f *folder) Close() (err error) {
	if f.Store != nil {
		err = f.Store.Close()
	}
	if f.log != nil {
		f.log.close()
	}
	return errors.Join(err, f.lock.Close())
}

func explain(err error) error {
	failure, ok := errors.AsType[*driver.Error](err)
	if !ok {
		return err
	}
	switch failure.Code() & 0xff {
	case codes.SQLITE_FULL:
		return errors.New("the disk is full")
	case codes.SQLITE_READONLY, codes.SQLITE_CANTOPEN:
		return errors.New("the state folder cannot be written to: it may be read-only")
	case codes.SQLITE_IOERR:
		return fmt.Errorf("the disk is full, read-only or failing: %w", err)
	case codes.SQLITE_CORRUPT, codes.SQLITE_NOTADB:
		return fmt.Errorf("%w: %w", store.ErrDamaged, err)
	}
	return err
}
