package sqlite

import (
	"context"
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/sqlstore"
)

// The sizes below shrink on a small disk, to at most an eighth of it each.
const (
	// logBytes is left free for the write-ahead log, and for what that has yet to move into the database.
	logBytes = 12 << 20
	// reserveBytes is held in a file, in case something else fills the disk. Even deleting has to write.
	reserveBytes = 8 << 20
	// callBytes is left for the calls in flight, when new ones are refused.
	callBytes = 64 << 20
	// pieceBytes is what one transaction may need.
	pieceBytes = 2 << 20
)

// A disk implements [sqlstore.Disk] for the file system that holds the database.
//
// The database's file never shrinks, but SQLite reuses the pages that deleted data leaves. So the room
// is what the disk has free, and what the file has.
type disk struct {
	database, reserve string
	freeInDatabase    func(context.Context) (int64, error)
	// space is diskSpace, except in tests.
	space func(path string) (free, total int64)

	mu sync.Mutex
	// held is the size of the reserve's file.
	held int64
}

func newDisk(database string, freeInDatabase func(context.Context) (int64, error)) *disk {
	d := &disk{database: database, reserve: filepath.Join(filepath.Dir(database), "reserve"), freeInDatabase: freeInDatabase, space: diskSpace}
	d.held = fileSize(d.reserve)
	return d
}

func fileSize(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

func (d *disk) CheckRoom(ctx context.Context, purpose sqlstore.Purpose) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	free, total := d.space(d.database)
	if total == 0 {
		return nil // The system does not say.
	}
	forLog := min(logBytes, total/8)
	forReserve := min(reserveBytes, total/8)
	needed := min(pieceBytes, total/16)
	if purpose == sqlstore.ForCall {
		needed = min(callBytes, total/8)
	}
	if more := min(forReserve-d.held, free-forLog); more > 0 {
		free -= d.resize(d.held + more)
	}
	room := free + d.held - forLog - forReserve
	if room >= needed {
		return nil
	}
	inDatabase, err := d.freeInDatabase(ctx)
	if err != nil {
		return err
	}
	if room+inDatabase < needed {
		return store.ErrFull
	}
	// Writing into the database's free pages goes through the log, which needs some of the disk itself.
	// A scrub moves room from the log to the disk, so the disk is measured again, and after the log.
	logSize := fileSize(d.database + "-wal")
	free, _ = d.space(d.database)
	logRoom := free + logSize
	if logRoom < forLog/2 {
		logRoom -= d.resize(max(d.held-(forLog/2-logRoom), 0))
	}
	if logRoom < forLog/4 {
		return store.ErrFull
	}
	return nil
}

func (d *disk) ReleaseReserve() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	free, total := d.space(d.database)
	if total > 0 && free > logBytes {
		return false // The write failed for another reason.
	}
	return d.resize(max(d.held-pieceBytes, 0)) < 0
}

// resize tries to give the reserve a size, and returns how much it grew by. It needs mu.
func (d *disk) resize(bytes int64) (grown int64) {
	file, err := os.OpenFile(d.reserve, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return 0
	}
	defer file.Close()
	// What came of these is read from the file's size.
	if bytes > d.held {
		_ = allocate(file, d.held, bytes-d.held)
	} else {
		_ = file.Truncate(bytes)
	}
	before := d.held
	d.held = fileSize(d.reserve)
	return d.held - before
}

// fill takes room on the disk by writing to it. Zeros would take none on a file system that compresses.
func fill(file *os.File, offset, bytes int64) error {
	_, err := io.CopyN(io.NewOffsetWriter(file, offset), rand.Reader, bytes)
	return err
}
