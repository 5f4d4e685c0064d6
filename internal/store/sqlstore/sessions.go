package sqlstore

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file stores the sessions' rows.

const columns = `id, owner, name, end_user, floor, grants, created, last_used, sequence, head, stored_bytes,
	origin_session, origin_sequence, origin_record, provider, box, parts_sum, version, claimed, family, attributes, pause, history, kept_from`

// blob returns data as the value of a BLOB column. It is never nil, which would be NULL.
func blob[T string | []byte](data T) []byte { return append([]byte{}, data...) }

// scanSessions runs a query that returns [Store.columns].
func (s *Store) scanSessions(c *conn, query string, args ...any) (all []*store.Session) {
	var (
		row                              store.Session
		key, attributes, history         []byte
		grants                           string
		created, used, claimed, keptFrom int64
	)
	c.each(query, args, []any{
		&row.ID, &row.Owner, &key, &row.User, &row.MinimumIsolation, &grants, &created, &used, &row.Sequence, &row.LatestSHA256, &row.StoredBytes,
		&row.Origin.SessionSHA256, &row.Origin.Sequence, &row.Origin.SHA256, &row.Provider, &row.Box, &row.PartsSum, &row.Version, &claimed, &row.Family, &attributes, &row.PauseState,
		&history, &keptFrom, &row.Leased,
	}, func() {
		row.Key = string(key)
		row.Grants = strings.Fields(grants)
		row.Attributes = nil
		row.Damaged = len(attributes) > 0 && json.Unmarshal(s.decrypt(attributes), &row.Attributes) != nil
		row.PauseState = s.decrypt(row.PauseState)
		row.History = decodeHistory(history).Since(keptFrom)
		row.Claimed = claimed != 0
		row.Created = time.UnixMicro(created)
		row.LastUsed = time.UnixMicro(used)
		all = append(all, new(row))
	})
	return all
}

func (s *Store) sessions(ctx context.Context, where string, args ...any) (all []*store.Session, err error) {
	err = s.withConn(ctx, func(c *conn) { all = s.scanSessions(c, "SELECT "+s.columns+" FROM sessions WHERE "+where, args...) })
	return all, err
}

// only returns the one row of a query, or [store.ErrNotFound].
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
	return s.sessions(ctx, "created < $1 AND last_used < $1 LIMIT $2", before.UnixMicro(), limit)
}

// IdleBoxes implements [store.Store].
func (s *Store) IdleBoxes(ctx context.Context, provider string, before time.Time, limit int) ([]*store.Session, error) {
	return s.sessions(ctx, "box <> '' AND provider = $1 AND last_used < $2 AND claimed = 0 LIMIT $3", provider, before.UnixMicro(), limit)
}

// Create implements [store.Store].
func (s *Store) Create(ctx context.Context, row *store.Session, parts map[string]*store.Part, quotas store.Quotas) error {
	if err := s.checkRoom(ctx, ForCall); err != nil {
		return err
	}
	var key any // A session without a key has NULL, which conflicts with no other.
	if row.Key != "" {
		key = blob(row.Key)
	}
	var attributes any
	if len(row.Attributes) > 0 {
		encoded, _ := json.Marshal(row.Attributes) // It has only text.
		attributes = s.keys.Encrypt(encoded)
	}
	b := s.newBatch(ctx, row)
	packed := b.packParts(parts)
	err := b.commit(s.writeDurably, func(c *conn) {
		inserted := c.exec("INSERT INTO sessions ("+columns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0, '', $9, $10, $11, $12, $13, '', $14, 0, 0, $15, $16, NULL, $17, 0)
			ON CONFLICT DO NOTHING`,
			row.ID, blob(row.Owner), key, blob(row.User), int64(row.MinimumIsolation), strings.Join(row.Grants, " "),
			row.Created.UnixMicro(), row.LastUsed.UnixMicro(), row.StoredBytes,
			row.Origin.SessionSHA256, int64(row.Origin.Sequence), row.Origin.SHA256, row.Provider, blob(row.PartsSum), row.Family, attributes,
			encodeHistory(row.History))
		if !inserted {
			c.fail(store.ErrKeyInUse)
		}
		b.writeParts(c, packed, 0)
		b.holds.chargeSession(c)
		charge(c, row, sandbox.Usage{Sessions: 1, StoredBytes: row.StoredBytes + b.holds.grown})
		checkQuotas(c, row, quotas, true)
	})
	if err == nil {
		row.StoredBytes += b.holds.grown
	}
	return err
}

// Touch implements [store.Store]. It waits for the disk only if there is a floor to raise.
func (s *Store) Touch(ctx context.Context, id string, floor sandbox.Isolation) error {
	if err := s.checkRoom(ctx, ForPiece); err != nil {
		return err
	}
	write := s.write
	if floor != sandbox.IsolationNone {
		write = s.writeDurably
	}
	return write(ctx, func(c *conn) {
		const query = "UPDATE sessions SET last_used = $2, floor = CASE WHEN floor < $3 THEN $3 ELSE floor END WHERE id = $1"
		if !c.exec(query, id, time.Now().UnixMicro(), int64(floor)) {
			c.fail(store.ErrNotFound)
		}
	})
}
