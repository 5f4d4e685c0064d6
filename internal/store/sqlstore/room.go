package sqlstore

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
)

// This file keeps a store usable as its disk fills. New calls are refused first, then what calls in
// flight have to store, and deleting never.

// A Purpose is what room is wanted for.
type Purpose int

const (
	// ForCall is for a session or a call that has yet to begin. It leaves room for those in flight.
	ForCall Purpose = iota
	// ForPiece is for one transaction of at most about a mebibyte.
	ForPiece
)

// A Disk is what a database is kept on, if this process can measure it.
type Disk interface {
	// CheckRoom returns [store.ErrFull] if there is too little room for the purpose.
	CheckRoom(ctx context.Context, purpose Purpose) error
	// ReleaseReserve gives up some of the room that was set aside, if the disk is full and any is left.
	// It reports whether it did.
	ReleaseReserve() bool
}

func (s *Store) checkRoom(ctx context.Context, purpose Purpose) error {
	if s.dialect.Disk == nil {
		return nil
	}
	return s.dialect.Disk.CheckRoom(ctx, purpose)
}

// A writer is [Store.write] or [Store.writeDurably].
type writer func(context.Context, func(*conn)) error

// withReserve returns a writer that may use up the disk's reserve. It is for what must work on a full
// disk. The work may be run more than once.
func (s *Store) withReserve(write writer) writer {
	return func(ctx context.Context, work func(*conn)) error {
		for {
			err := write(ctx, work)
			if err == nil || errors.Is(err, store.ErrNotFound) || s.dialect.Disk == nil || !s.dialect.Disk.ReleaseReserve() {
				return err
			}
		}
	}
}

// Check implements [store.Store]. It only reads, unless a write has failed.
func (s *Store) Check(ctx context.Context) error {
	if err := s.checkRoom(ctx, ForCall); err != nil {
		return err
	}
	if s.writeFailed.Swap(false) || s.unflushed.Load() {
		err := s.probe(ctx)
		if err != nil {
			s.writeFailed.Store(true)
		}
		return err
	}
	_, err := s.Number(ctx, "SELECT version FROM format")
	return err
}

// probe writes about as much as a small call does, and keeps none of it.
func (s *Store) probe(ctx context.Context) error {
	name := "probe:" + rand.Text()
	noise := make([]byte, 64<<10)
	rand.Read(noise)
	return s.writeDurably(ctx, func(c *conn) {
		c.exec("INSERT INTO assets VALUES ($1, $2)", name, noise)
		c.exec("DELETE FROM assets WHERE name = $1", name)
	})
}

// Number runs a query for one number, such as a pragma.
func (s *Store) Number(ctx context.Context, query string) (number int64, err error) {
	err = s.find(ctx, query, nil, &number)
	return number, err
}
