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
	path  string
	asked atomic.Uint64

	mu      sync.Mutex
	file    *os.File
	covered uint64
	// failed stays set: the system may have dropped the pages, and would report no error again.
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
	if err := s.follow(); err != nil {
		return err
	}
	upTo := s.asked.Load()
	if err := flush(s.file); err != nil {
		s.failed = fmt.Errorf("the disk failed, and the daemon must be restarted: %w", err)
	}
	s.covered = upTo
	return s.failed
}

// follow opens the log, and again if SQLite has replaced it, as it does with its connection.
func (s *syncer) follow() error {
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
	if s.file, err = os.OpenFile(s.path, os.O_RDWR, 0); err != nil {
		return fmt.Errorf("opening the store's log: %w", errors.Unwrap(err))
	}
	if dir, err := os.Open(filepath.Dir(s.path)); err == nil {
		_ = dir.Sync() // So that the log's name lasts too. Not every system can.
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
	s.file, s.failed = nil, errors.New("the store is closed")
}
