package sqlite

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
)

// A syncer flushes the write-ahead log, outside any transaction, so that commits go on during
// a flush and share the next one. SQLite holds no lock on that file, and flushes it by itself
// before it moves anything from there to the database.
type syncer struct {
	path string
	// asked counts the calls of sync, and so gives each a ticket.
	asked atomic.Uint64

	mu   sync.Mutex
	file *os.File
	// covered is the last ticket that was taken before the latest flush began.
	covered uint64
	// failed is never cleared. After a failed flush the system may have dropped the unwritten pages, and a
	// later flush would then succeed without them.
	failed error
}

// sync returns once all that was written before it was called is on the disk.
func (s *syncer) sync() error {
	ticket := s.asked.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.covered >= ticket || s.failed != nil {
		return s.failed
	}
	if err := s.openLog(); err != nil {
		return err
	}
	upTo := s.asked.Load()
	if err := flush(s.file); err != nil {
		s.failed = fmt.Errorf("the disk failed, and the daemon must be restarted: %w", err)
	}
	s.covered = upTo
	return s.failed
}

// openLog makes file the current log. SQLite replaces the log when its connection is reopened.
func (s *syncer) openLog() error {
	now, err := os.Stat(s.path)
	if err != nil {
		return errors.New("the store's log is missing from the state folder")
	}
	if s.file != nil {
		if held, err := s.file.Stat(); err == nil && os.SameFile(held, now) {
			return nil
		}
		_ = s.file.Close()
	}
	s.file, err = os.OpenFile(s.path, os.O_RDWR, 0)
	if err != nil {
		return fmt.Errorf("opening the store's log: %w", errors.Unwrap(err))
	}
	if dir, err := os.Open(filepath.Dir(s.path)); err == nil {
		_ = dir.Sync() // This makes the log's name durable too. Not every system can sync a folder.
		_ = dir.Close()
	}
	return nil
}

func (s *syncer) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file != nil {
		_ = s.file.Close()
	}
	s.file = nil
	s.failed = errors.New("the store is closed")
}
