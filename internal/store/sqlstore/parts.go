package sqlstore

import (
	"context"
	"errors"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
)

// packParts returns a copy of parts in which each value is as [batch.value] gives it.
func (b *batch) packParts(parts map[string]*store.Part) map[string]*store.Part {
	packed := make(map[string]*store.Part, len(parts))
	for name, part := range parts {
		if part != nil {
			part = &store.Part{Value: b.value(part.Value), Summary: part.Summary, Chunks: part.Chunks, Template: part.Template}
		}
		packed[name] = part
	}
	return packed
}

// writeParts replaces parts with those from [batch.packParts]. A nil one is only removed.
func (b *batch) writeParts(c *conn, parts map[string]*store.Part) {
	for name, part := range parts {
		var old []byte
		var hadChunks bool
		c.one("DELETE FROM parts WHERE session = $1 AND name = $2 RETURNING value, has_chunks", []any{b.session, blob(name)}, &old, &hadChunks)
		b.discard(c, old)
		var chunks []chunk.Ref
		if part != nil {
			chunks = part.Chunks
			c.exec("INSERT INTO parts VALUES ($1, $2, $3, $4, $5, NULLIF($6, ''))",
				b.session, blob(name), part.Value, part.Summary, len(chunks) > 0, part.Template)
		}
		if len(chunks) > 0 {
			b.holds.add(c, partHolder(name), chunks)
		}
		if hadChunks {
			b.holds.release(c, partHolder(name), chunks)
		}
	}
}

// Part implements [store.Store].
func (s *Store) Part(ctx context.Context, id, name string) (part store.Part, err error) {
	err = s.find(ctx, "SELECT value, summary FROM parts WHERE session = $1 AND name = $2", []any{id, blob(name)}, &part.Value, &part.Summary)
	if err == nil {
		part.Value, err = s.load(ctx, part.Value)
	}
	return part, err
}

// Summaries implements [store.Store].
func (s *Store) Summaries(ctx context.Context, id, prefix string) (map[string][]byte, error) {
	summaries := map[string][]byte{}
	var name string
	var summary []byte
	err := s.withConn(ctx, func(c *conn) {
		const query = "SELECT name, summary FROM parts WHERE session = $1 AND SUBSTR(name, 1, $2) = $3"
		c.each(query, []any{id, len(prefix), blob(prefix)}, []any{&name, &summary}, func() { summaries[name] = summary })
	})
	return summaries, err
}

// Parts implements [store.Store]. It reads a page at a time, so that a large session does not keep a
// connection from others.
func (s *Store) Parts(ctx context.Context, id string) (map[string][]byte, error) {
	const page = 64
	parts := map[string][]byte{}
	var name string
	var value []byte
	for count := page; count == page; {
		count = 0
		err := s.withConn(ctx, func(c *conn) {
			const query = "SELECT name, value FROM parts WHERE session = $1 AND name > $2 ORDER BY name LIMIT $3"
			c.each(query, []any{id, blob(name), page}, []any{&name, &value}, func() {
				parts[name] = value
				count++
			})
		})
		if err != nil {
			return nil, err
		}
	}
	for name, value := range parts {
		var err error
		parts[name], err = s.load(ctx, value)
		if errors.Is(err, store.ErrDamaged) {
			parts[name] = []byte{}
		} else if err != nil {
			return nil, err
		}
	}
	return parts, nil
}
