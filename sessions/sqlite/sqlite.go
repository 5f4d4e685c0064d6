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

const (
	// scrubAfter is how long a deleted session may stay in the write-ahead log.
	scrubAfter = time.Second
	// lease is how long a process that shares a store may be silent during a call before another records the call
	// as lost. It is longer than a write waits for another process's.
	lease = 10 * time.Second
)

// A folderStore is the SQL store, with what SQLite needs around it: a lock on the folder, and care of the
// write-ahead log.
type folderStore struct {
	*sqlstore.Store
	lock *flock.Flock
	log  *syncer

	// mu guards scrub, which is set while an emptying of the log is due.
	mu    sync.Mutex
	scrub *time.Timer
}

// Open opens the store in dir, or makes it, private to this user. Only one process can have
// it open. It must be on a local disk. Close it after the manager that uses it.
func Open(dir string) (sessions.Store, error) { return openFolder(dir, 0) }

// OpenShared is like [Open] for a folder that several processes of one machine use at once. They take turns in a
// session as replicas do on PostgreSQL. So after a crash during a call, that session's next call waits for up to
// ten seconds.
func OpenShared(dir string) (sessions.Store, error) { return openFolder(dir, lease) }

// openFolder opens a store, which is shared if its claims have a lease.
func openFolder(dir string, lease time.Duration) (_ sessions.Store, err error) {
	dir, err = filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := privatefs.Dir(dir); err != nil {
		return nil, err
	}
	f := &folderStore{lock: newLock(dir, "lock")}
	tryLock := f.lock.TryLock
	if lease > 0 {
		tryLock = f.lock.TryRLock
		// SQLite fails at once, and does not wait, if two processes turn on a new database's log together.
		opening := newLock(dir, "opening")
		if err := opening.Lock(); err != nil {
			return nil, fmt.Errorf("%s cannot be written to: %w", dir, err)
		}
		defer opening.Close()
	}
	locked, err := tryLock()
	if err != nil {
		return nil, fmt.Errorf("%s cannot be written to: %w", dir, err)
	}
	if !locked {
		return nil, fmt.Errorf("%s is in use by another process: give each daemon a folder of its own", dir)
	}
	path := filepath.Join(dir, "sessions.db")
	if err := f.open(path, lease); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), f.Close())
	}
	return f, nil
}

func newLock(dir, name string) *flock.Flock {
	return flock.New(filepath.Join(dir, name), flock.SetFlag(os.O_CREATE|os.O_RDWR))
}

func (f *folderStore) open(path string, lease time.Duration) error {
	// SQLite would make the file readable by all. Its other files take this one's mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return errors.Unwrap(err) // Open adds the path.
	}
	_ = file.Close()
	pragmas := []string{
		"busy_timeout(5000)",
		"journal_mode(WAL)",
		"synchronous(NORMAL)", // A commit only writes to the log, and the syncer flushes it.
		"secure_delete(ON)",
		"journal_size_limit(16777216)",
		"cache_size(-16384)",
	}
	source := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: url.Values{"_pragma": pragmas}.Encode(),
	}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return err
	}
	f.log = &syncer{path: path + "-wal"}
	ctx := context.Background()
	disk := newDisk(path, f.freeBytes)
	dialect := sqlstore.Dialect{
		Blob:        "BLOB",
		Begin:       "BEGIN IMMEDIATE",
		Connections: 1,
		Sync:        f.log.sync,
		Deleted:     f.scrubSoon,
		Disk:        disk,
		Explain:     explain,
		Lease:       lease,
	}
	alone := lease == 0
	if !alone {
		// The dialect needs no locks, since only one transaction writes at a time.
		dialect.Now = "CAST(unixepoch('subsec') * 1000000 AS INTEGER)"
	}
	f.Store, err = sqlstore.New(ctx, db, dialect)
	if err != nil {
		return err
	}
	// On a full disk the store opens all the same, so that sessions can be read and closed.
	if err := f.Collect(ctx, alone); err != nil && !errors.Is(err, store.ErrFull) {
		return err
	}
	_ = disk.CheckRoom(ctx, sqlstore.ForPiece) // This sets the reserve aside.
	f.emptyLog()                               // A crash may have come between a deletion and its scrub.
	return nil
}

// freeBytes returns the room inside the database's file that deleted data has left.
func (f *folderStore) freeBytes(ctx context.Context) (int64, error) {
	return f.Number(ctx, "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size")
}

// emptyLog moves the write-ahead log into the database and truncates it, which removes deleted data from
// it. It ignores an error, since the log is overwritten in time anyway.
func (f *folderStore) emptyLog() {
	_ = f.Exec(context.Background(), "PRAGMA wal_checkpoint(TRUNCATE)")
}

// scrubSoon empties the log after scrubAfter. Deletions that come close together share one emptying.
func (f *folderStore) scrubSoon() {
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

func (f *folderStore) Close() (err error) {
	if f.Store != nil {
		err = f.Store.Close()
	}
	if f.log != nil {
		f.log.close()
	}
	return errors.Join(err, f.lock.Close())
}

// explain says in plain words what an operator can do something about.
func explain(err error) error {
	failure, ok := errors.AsType[*driver.Error](err)
	if !ok {
		return err
	}
	switch failure.Code() & 0xff { // The low byte is the primary result code.
	case codes.SQLITE_FULL:
		return store.ErrFull
	case codes.SQLITE_READONLY, codes.SQLITE_CANTOPEN:
		return errors.New("the state folder cannot be written to: it may be read-only")
	case codes.SQLITE_IOERR:
		return fmt.Errorf("the disk is full, read-only or failing: %w", err)
	case codes.SQLITE_CORRUPT, codes.SQLITE_NOTADB:
		return fmt.Errorf("%w: %w", store.ErrDamaged, err)
	}
	return err
}
