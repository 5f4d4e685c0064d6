package sqlstore

import (
	"context"
)

// writeParts replaces parts with values from [batch.parts]. A nil value only removes its part.
func (b *batch) writeParts(c *conn, values map[string][]byte) {
	for name, value := range values {
		var old []byte
		c.one("DELETE FROM parts WHERE session = $1 AND name = $2 RETURNING value", []any{b.session, blob(name)}, &old)
		b.discard(c, old)
		if value != nil {
			c.exec("INSERT INTO parts VALUES ($1, $2, $3)", b.session, blob(name), value)
		}
	}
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
		if err != nil {
			return nil, err
		}
	}
	return parts, nil
}
