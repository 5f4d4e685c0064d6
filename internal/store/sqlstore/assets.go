package sqlstore

import (
	"bytes"
	"context"
	"errors"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
)

// PutAsset implements [store.Store]. It replaces what is there, which mends a damaged asset.
func (s *Store) PutAsset(ctx context.Context, name string, content []byte) error {
	// An encrypted value differs each time, so only reading shows that there is nothing to write.
	if stored, err := s.Asset(ctx, name); err == nil && bytes.Equal(stored, content) {
		return s.writeDurably(ctx, func(*conn) {}) // Whoever wrote it may not have flushed it yet.
	}
	value := s.pack(content)
	return s.writeDurably(ctx, func(c *conn) {
		c.exec("INSERT INTO assets VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2", name, value)
	})
}

// Asset implements [store.Store].
func (s *Store) Asset(ctx context.Context, name string) ([]byte, error) {
	var value []byte
	if err := s.find(ctx, "SELECT value FROM assets WHERE name = $1", []any{name}, &value); err != nil {
		return nil, err
	}
	return s.unpack(nil, value)
}

// Secret implements [store.Store]. It tries a read first, since that works even on a full disk.
func (s *Store) Secret(ctx context.Context, name string, fresh []byte) ([]byte, error) {
	name = "secret:" + name
	if secret, err := s.Asset(ctx, name); !errors.Is(err, store.ErrNotFound) {
		return secret, err
	}
	err := s.writeDurably(ctx, func(c *conn) {
		c.exec("INSERT INTO assets VALUES ($1, $2) ON CONFLICT DO NOTHING", name, s.pack(fresh))
	})
	if err != nil {
		return nil, err
	}
	return s.Asset(ctx, name)
}
