package sqlstore

import (
	"context"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const columns = `id, owner, name, end_user, floor, grants, created, last_used, sequence, head, stored_bytes,
	origin_session, origin_sequence, origin_record, provider, box, parts_sum, version, claimed`

// blob is never nil, which would be NULL.
func blob[T string | []byte](data T) []byte { return append([]byte{}, data...) }

func scanSessions(c *conn, query string, args ...any) (all []*store.Session) {
	var (
		s                      store.Session
		key                    []byte
		grants                 string
		created, used, claimed int64
	)
	c.each(query, args, []any{
		&s.ID, &s.Owner, &key, &s.User, &s.MinimumIsolation, &grants, &created, &used, &s.Sequence, &s.HeadSHA256, &s.StoredBytes,
		&s.Origin.SessionSHA256, &s.Origin.Sequence, &s.Origin.SHA256, &s.Provider, &s.Box, &s.PartsSum, &s.Version, &claimed, &s.Leased,
	}, func() {
		s.Key, s.Grants, s.Claimed = string(key), strings.Fields(grants), claimed != 0
		s.Created, s.LastUsed = time.UnixMicro(created), time.UnixMicro(used)
		all = append(all, new(s))
	})
	return all
}

func (s *Store) sessions(ctx context.Context, where string, args ...any) (all []*store.Session, err error) {
	err = s.read(ctx, func(c *conn) { all = scanSessions(c, "SELECT "+s.columns+" FROM sessions WHERE "+where, args...) })
	return all, err
}

func only(all []*store.Session, err error) (*store.Session, error) {
	if err != nil {
		return nil, err
	}
	if len(all) == 0 {
		return nil, store.ErrNotFound
	}
	return all[0], nil
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, id string) (*store.Session, error) {
	return only(s.sessions(ctx, "id = $1", id))
}

// Find implements [store.Store].
func (s *Store) Find(ctx context.Context, owner, key string) (*store.Session, error) {
	return only(s.sessions(ctx, "owner = $1 AND name = $2", blob(owner), blob(key)))
}

// List implements [store.Store].
func (s *Store) List(ctx context.Context, owner string, f store.Filter) ([]*store.Session, error) {
	if f.User == "" {
		return s.sessions(ctx, "owner = $1 AND id > $2 ORDER BY id LIMIT $3", blob(owner), f.After, f.Limit)
	}
	return s.sessions(ctx, "owner = $1 AND id > $2 AND end_user = $4 ORDER BY id LIMIT $3", blob(owner), f.After, f.Limit, blob(f.User))
}

// Unused implements [store.Store].
func (s *Store) Unused(ctx context.Context, before time.Time, limit int) ([]*store.Session, error) {
	return s.sessions(ctx, "last_used < $1 LIMIT $2", before.UnixMicro(), limit)
}

// charge holds the usage rows until the transaction ends, which is what makes quotas exact.
func charge(c *conn, s *store.Session, sessions int, bytes int64) {
	for _, user := range s.Accounts() {
		c.exec(`INSERT INTO usage VALUES ($1, $2, $3, $4) ON CONFLICT (owner, end_user)
			DO UPDATE SET sessions = usage.sessions + $3, bytes = usage.bytes + $4`, blob(s.Owner), blob(user), sessions, bytes)
	}
}

func check(c *conn, s *store.Session, quotas store.Quotas, creating bool) {
	for _, user := range s.Accounts() {
		var used store.Usage
		c.one("SELECT sessions, bytes FROM usage WHERE owner = $1 AND end_user = $2", []any{blob(s.Owner), blob(user)}, &used.Sessions, &used.Bytes)
		c.fail(quotas.Check(user, used, creating))
	}
}

// Create implements [store.Store].
func (s *Store) Create(ctx context.Context, row *store.Session, parts map[string][]byte, quotas store.Quotas) error {
	var key any
	if row.Key != "" {
		key = blob(row.Key)
	}
	b := batch{store: s, ctx: ctx, session: row.ID}
	values := b.parts(parts)
	return b.commit(s.durably, func(c *conn) {
		if !c.exec("INSERT INTO sessions ("+columns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0, '', $9, $10, $11, $12, $13, '', $14, 0, 0)
			ON CONFLICT DO NOTHING`, row.ID, blob(row.Owner), key, blob(row.User), int64(row.MinimumIsolation), strings.Join(row.Grants, " "),
			row.Created.UnixMicro(), row.LastUsed.UnixMicro(), row.StoredBytes,
			row.Origin.SessionSHA256, int64(row.Origin.Sequence), row.Origin.SHA256, row.Provider, blob(row.PartsSum)) {
			c.fail(store.ErrKeyInUse)
		}
		charge(c, row, 1, row.StoredBytes)
		check(c, row, quotas, true)
		b.writeParts(c, values)
	})
}

// Touch implements [store.Store]. It waits for the disk only if there is a floor to raise.
func (s *Store) Touch(ctx context.Context, id string, floor sandbox.Isolation) error {
	write := s.write
	if floor != sandbox.IsolationNone {
		write = s.durably
	}
	return write(ctx, func(c *conn) {
		if !c.exec("UPDATE sessions SET last_used = $2, floor = CASE WHEN floor < $3 THEN $3 ELSE floor END WHERE id = $1", id, time.Now().UnixMicro(), int64(floor)) {
			c.fail(store.ErrNotFound)
		}
	})
}

func (b *batch) writeParts(c *conn, values map[string][]byte) {
	for name, value := range values {
		var old []byte
		c.one("DELETE FROM parts WHERE session = $1 AND name = $2 RETURNING value", []any{b.session, blob(name)}, &old)
		if b.discard(c, old); value != nil {
			c.exec("INSERT INTO parts VALUES ($1, $2, $3)", b.session, blob(name), value)
		}
	}
}

// Parts implements [store.Store].
func (s *Store) Parts(ctx context.Context, id string) (map[string][]byte, error) {
	const page = 64
	parts := map[string][]byte{}
	var name string
	var value []byte
	for count := page; count == page; {
		count = 0
		err := s.read(ctx, func(c *conn) {
			c.each("SELECT name, value FROM parts WHERE session = $1 AND name > $2 ORDER BY name LIMIT $3", []any{id, blob(name), page}, []any{&name, &value}, func() {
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
		if parts[name], err = s.load(ctx, value); err != nil {
			return nil, err
		}
	}
	return parts, nil
}
