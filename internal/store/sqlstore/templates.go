package sqlstore

import (
	"context"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
)

// PutTemplate implements [store.Store].
func (s *Store) PutTemplate(ctx context.Context, name string, content []byte) error {
	b := s.newBatch(ctx, &store.Session{}) // Its pieces belong to no session.
	value := b.value(content)
	return b.commit(s.writeDurably, func(c *conn) {
		if !c.exec("INSERT INTO templates VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", name, time.Now().UnixMicro(), value) {
			b.blobs = nil // Another daemon was first. The pieces stay loose, and are deleted when they are due.
		}
	})
}

// Template implements [store.Store].
func (s *Store) Template(ctx context.Context, name string) ([]byte, error) {
	var value []byte
	if err := s.find(ctx, "SELECT value FROM templates WHERE name = $1", []any{name}, &value); err != nil {
		return nil, err
	}
	return s.load(ctx, value)
}

// TouchTemplate implements [store.Store].
func (s *Store) TouchTemplate(ctx context.Context, name string) error {
	return s.write(ctx, func(c *conn) {
		if !c.exec("UPDATE templates SET touched = $2 WHERE name = $1", name, time.Now().UnixMicro()) {
			c.fail(store.ErrNotFound)
		}
	})
}

// templateIsNeeded is a condition on a row of the table "templates".
const templateIsNeeded = `(EXISTS (SELECT 1 FROM parts WHERE parts.template = templates.name)
	OR EXISTS (SELECT 1 FROM earlier WHERE earlier.template = templates.name))`

// CollectTemplates implements [store.Store].
func (s *Store) CollectTemplates(ctx context.Context, before time.Time) (needed []string, err error) {
	b := s.newBatch(ctx, &store.Session{})
	err = b.commit(s.withReserve(s.write), func(c *conn) {
		var value []byte
		var deleted [][]byte
		c.each("DELETE FROM templates WHERE touched < $1 AND NOT "+templateIsNeeded+" RETURNING value", []any{before.UnixMicro()}, []any{&value}, func() {
			deleted = append(deleted, value)
		})
		for _, value := range deleted {
			b.discard(c, value)
		}
		needed = nil
		var name string
		c.each("SELECT name FROM templates WHERE "+templateIsNeeded+" ORDER BY name", nil, []any{&name}, func() { needed = append(needed, name) })
	})
	return needed, err
}
