// Package sqlite keeps sessions in a folder, so that they outlive their process. It is apart
// from package sessions so that a program that does not need it links no SQL.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/privatefs"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/encryption"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/sqlitefile"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/sqlstore"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

const (
	// scrubAfter is how long a deleted session may stay in the write-ahead log.
	scrubAfter  = time.Second
	busyTimeout = "busy_timeout(5000)"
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

// Config says which store to open. Dir is required.
type Config struct {
	// Dir is the store's folder, which must be on a local disk. It is made if need be, private to this user.
	Dir string
	// Shared lets several processes of one machine have the store at once. They take turns in a session as replicas
	// do on PostgreSQL. So after a crash during a call, that session's next call waits for up to ten seconds.
	Shared bool
	// KeyFile, if set, has the key that the store is encrypted with. A store that is not yet is encrypted as it
	// opens, and cannot be opened without its key again. docs/encryption.md has the format.
	KeyFile string
	// Logger is told when encryption is turned on or its key is rotated. The default discards.
	Logger *slog.Logger
}

// Open opens the store in dir, or makes it, private to this user. Only one process can have
// it open. It must be on a local disk. Close it after the manager that uses it.
func Open(dir string) (sessions.Store, error) {
	return OpenWith(context.Background(), Config{Dir: dir})
}

// OpenWith is [Open] with more settings. ctx can stop the encrypting of an existing store.
func OpenWith(ctx context.Context, config Config) (_ sessions.Store, err error) {
	encrypted := sqlstore.Encryption{Logger: config.Logger}
	encrypted.Keys, err = encryption.ReadKeys(config.KeyFile)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(config.Dir)
	if err != nil {
		return nil, err
	}
	if err := privatefs.Dir(dir); err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(dir, sqlitefile.Unfinished)); err == nil {
		return nil, fmt.Errorf("%s is a backup that was never finished", dir)
	}
	if config.Shared {
		// Processes open the store one at a time. So one that finds itself alone stays so until it has opened it.
		opening := newLock(dir, "opening")
		if err := opening.Lock(); err != nil {
			return nil, fmt.Errorf("%s cannot be written to: %w", dir, err)
		}
		defer opening.Close()
	}
	f := &folderStore{lock: newLock(dir, "lock")}
	encrypted.Alone, err = f.takeLock(config.Shared)
	if err != nil {
		return nil, fmt.Errorf("%s %w", dir, err)
	}
	path := filepath.Join(dir, sqlitefile.Name)
	if err := f.open(ctx, path, config.Shared, encrypted); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), f.Close())
	}
	return f, nil
}

// takeLock locks the folder, and reports whether no other process has it.
func (f *folderStore) takeLock(shared bool) (alone bool, err error) {
	alone, err = f.lock.TryLock()
	locked := alone
	if err == nil && shared {
		_ = f.lock.Unlock() // If this fails, so does the next.
		locked, err = f.lock.TryRLock()
	}
	if err != nil {
		return false, fmt.Errorf("cannot be written to: %w", err)
	}
	if !locked {
		return false, errors.New("is in use by another process: give each daemon a folder of its own")
	}
	return alone, nil
}

func newLock(dir, name string) *flock.Flock {
	return flock.New(filepath.Join(dir, name), flock.SetFlag(os.O_CREATE|os.O_RDWR))
}

func (f *folderStore) open(ctx context.Context, path string, shared bool, encrypted sqlstore.Encryption) error {
	// SQLite would make the file readable by all. Its other files take this one's mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return errors.Unwrap(err) // Open adds the path.
	}
	_ = file.Close()
	pragmas := []string{
		busyTimeout,
		"journal_mode(WAL)",
		"synchronous(NORMAL)", // A commit only writes to the log, and the syncer flushes it.
		"secure_delete(ON)",
		"journal_size_limit(16777216)",
		"cache_size(-16384)",
	}
	db, err := sqlitefile.Open(path, url.Values{"_pragma": pragmas})
	if err != nil {
		return err
	}
	f.log = &syncer{path: path + "-wal"}
	disk := newDisk(path, f.freeBytes)
	dialect := sqlstore.Dialect{
		Blob:        "BLOB",
		Begin:       "BEGIN IMMEDIATE",
		Connections: 1,
		Sync:        f.log.sync,
		Deleted:     f.scrubSoon,
		Disk:        disk,
		Explain:     explain,
		Conversion:  conversion(path),
	}
	if shared {
		dialect.Lease = lease
		// The dialect needs no locks, since only one transaction writes at a time.
		dialect.Now = "CAST(unixepoch('subsec') * 1000000 AS INTEGER)"
	}
	f.Store, err = sqlstore.New(ctx, db, dialect)
	if err != nil {
		return err
	}
	if err := f.Unlock(ctx, encrypted); err != nil {
		f.emptyLog() // A rebuild that failed leaves it large.
		return err
	}
	// On a full disk the store opens all the same, so that sessions can be read and closed.
	if err := f.Collect(ctx, !shared); err != nil && !errors.Is(err, store.ErrFull) {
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
	var busy, pages, moved int
	_ = f.OnConnection(context.Background(), func(ctx context.Context, c *sql.Conn) error {
		// A backup reads for long, and waiting for it would hold up every call.
		if _, err := c.ExecContext(ctx, "PRAGMA busy_timeout(0)"); err != nil {
			return err
		}
		err := c.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &pages, &moved)
		_, restoring := c.ExecContext(ctx, "PRAGMA "+busyTimeout)
		return errors.Join(err, restoring)
	})
	if busy != 0 {
		f.scrubSoon()
	}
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
