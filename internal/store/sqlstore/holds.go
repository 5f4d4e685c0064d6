package sqlstore

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file keeps track of what holds each chunk, and deletes the chunks that nothing holds.
//
// A transaction that changes holds, or deletes chunks, first locks their scope. So no chunk is deleted
// between another's finding it and holding it. The order of locks is the session's row, the scope, and
// then the usage.

// A holder is a short name, of fixed size, for one thing in a session that holds chunks.
type holder []byte

func newHolder(kind, name string) holder {
	sum := sha256.Sum256([]byte(kind + ":" + name))
	return sum[:16]
}

func partHolder(name string) holder         { return newHolder("part", name) }
func requestHolder(requestID string) holder { return newHolder("request", requestID) }
func stagingHolder(name string) holder      { return newHolder("staging", name) }

// listed returns a subquery for the hashes that are laid end to end in $2. A large file has thousands,
// and this passes them all in one statement that both databases can prepare.
func (s *Store) listed() string {
	hashes := "CAST($2 AS " + s.dialect.Blob + ")"
	return `(WITH RECURSIVE places (place) AS (SELECT 1 UNION ALL SELECT place + 32 FROM places WHERE place + 32 <= LENGTH(` + hashes + `))
		SELECT SUBSTR(` + hashes + `, place, 32) FROM places)`
}

// hashesOf returns the distinct hashes of some chunks, for [Store.listed], and how many there are.
func hashesOf(refs []chunk.Ref) (hashes []byte, count int) {
	hashes = make([]byte, sha256.Size) // No chunk has this hash. It keeps an empty list from being NULL.
	seen := make(map[chunk.Ref]bool, len(refs))
	for _, ref := range refs {
		if !seen[ref] {
			seen[ref] = true
			hashes = append(hashes, ref.SHA256[:]...)
		}
	}
	return hashes, len(seen)
}

// Conditions on a row of the table "chunks". The session is $3.
const (
	heldByAny     = "EXISTS (SELECT 1 FROM holds WHERE holds.scope = chunks.scope AND holds.sha256 = chunks.sha256)"
	heldBySession = "EXISTS (SELECT 1 FROM holds WHERE holds.scope = chunks.scope AND holds.sha256 = chunks.sha256 AND holds.session = $3)"
)

func (s *Store) lockScope(c *conn, scope string) {
	if s.dialect.Lock != "" {
		c.exec(s.dialect.Lock, scope)
	}
}

// holds is the changes that one transaction makes to a session's holds.
type holds struct {
	store *Store
	row   *store.Session
	// grown is the change in what the session is charged for chunks, stagings and earlier parts.
	grown  int64
	locked bool
	// orphaned is set if a chunk has lost its last holder.
	orphaned bool
}

func (h *holds) lock(c *conn) {
	if !h.locked {
		h.locked = true
		h.store.lockScope(c, h.row.Scope())
	}
}

// weigh counts the listed chunks that exist, and adds up the charge for those that the session does not hold.
func (h *holds) weigh(c *conn, hashes []byte) (found int, charge int64) {
	query := "SELECT COUNT(*), COALESCE(SUM(CASE WHEN " + heldBySession + " THEN 0 ELSE size + $4 END), 0) FROM chunks WHERE scope = $1 AND sha256 IN " + h.store.listed()
	c.one(query, []any{h.row.Scope(), hashes, h.row.ID, store.ChunkCharge}, &found, &charge)
	return found, charge
}

// add has a holder hold some more chunks, which must exist.
func (h *holds) add(c *conn, by holder, refs []chunk.Ref) {
	if len(refs) == 0 {
		return
	}
	h.lock(c)
	hashes, count := hashesOf(refs)
	found, charge := h.weigh(c, hashes)
	if found != count {
		c.fail(fmt.Errorf("%w: a chunk is missing", store.ErrDamaged))
	}
	h.grown += charge
	c.exec("INSERT INTO holds SELECT $3, $4, sha256, scope FROM chunks WHERE scope = $1 AND sha256 IN "+h.store.listed()+" ON CONFLICT DO NOTHING",
		h.row.Scope(), hashes, h.row.ID, []byte(by))
}

// release has a holder let go of all its chunks but those in kept.
func (h *holds) release(c *conn, by holder, kept []chunk.Ref) {
	h.lock(c)
	hashes, _ := hashesOf(kept)
	released := deletedHashes(c, "DELETE FROM holds WHERE session = $1 AND holder = $3 AND sha256 NOT IN "+h.store.listed(), h.row.ID, hashes, []byte(by))
	if released == nil {
		return
	}
	_, charge := h.weigh(c, released)
	h.grown -= charge
	h.orphaned = h.store.markOrphans(c, h.row.Scope(), released) || h.orphaned
}

// pass has a holder give all its chunks but those in kept to a new one.
func (h *holds) pass(c *conn, from, to holder, kept []chunk.Ref) {
	h.lock(c)
	hashes, _ := hashesOf(kept)
	c.exec("UPDATE holds SET holder = $4 WHERE session = $1 AND holder = $3 AND sha256 NOT IN "+h.store.listed(), h.row.ID, hashes, []byte(from), []byte(to))
}

// settle charges the session and its owner for the changes, in a transaction that charges for nothing else.
func (h *holds) settle(c *conn) {
	if h.grown != 0 {
		h.chargeSession(c)
		charge(c, h.row, sandbox.Usage{StoredBytes: h.grown})
	}
}

func (h *holds) chargeSession(c *conn) {
	if h.grown != 0 {
		c.exec("UPDATE sessions SET stored_bytes = stored_bytes + $2 WHERE id = $1", h.row.ID, h.grown)
	}
}

// sweep deletes the chunks that the transaction has orphaned. If it fails, Collect does the job.
func (h *holds) sweep(ctx context.Context) {
	if h.orphaned {
		_ = h.store.deleteOrphans(context.WithoutCancel(ctx), h.row.Scope())
	}
}

// deletedHashes runs a DELETE on a table that has the column sha256. It returns the hashes, or nil if there were none.
func deletedHashes(c *conn, statement string, args ...any) (hashes []byte) {
	var hash []byte
	c.each(statement+" RETURNING sha256", args, []any{&hash}, func() { hashes = append(hashes, hash...) })
	return hashes
}

// markOrphans notes those of the listed chunks that nothing holds, and reports whether there were any.
func (s *Store) markOrphans(c *conn, scope string, hashes []byte) bool {
	return c.exec("INSERT INTO orphans SELECT scope, sha256 FROM chunks WHERE scope = $1 AND sha256 IN "+s.listed()+" AND NOT "+heldByAny+" ON CONFLICT DO NOTHING",
		scope, hashes)
}

// deleteOrphans deletes a scope's orphans, at most pieceBytes in each transaction.
func (s *Store) deleteOrphans(ctx context.Context, scope string) (err error) {
	for more := true; more && err == nil; {
		err = s.withReserve(s.write)(ctx, func(c *conn) {
			s.lockScope(c, scope)
			hashes := deletedHashes(c, "DELETE FROM orphans WHERE scope = $1 AND sha256 IN (SELECT sha256 FROM orphans WHERE scope = $1 LIMIT $2)",
				scope, pieceBytes/chunk.MaxBytes)
			more = hashes != nil
			if more {
				c.exec("DELETE FROM chunks WHERE scope = $1 AND sha256 IN "+s.listed()+" AND NOT "+heldByAny, scope, hashes)
			}
		})
	}
	return err
}

// purgeHolds lets go of all that an ended session held, and deletes the chunks that no other holds.
func (s *Store) purgeHolds(ctx context.Context, id string) (err error) {
	const rows = 256
	var scope string
	for more := true; more && err == nil; {
		err = s.withReserve(s.write)(ctx, func(c *conn) {
			more = c.one("SELECT scope FROM holds WHERE session = $1 LIMIT 1", []any{id}, &scope)
			if !more {
				return
			}
			s.lockScope(c, scope)
			hashes := deletedHashes(c, "DELETE FROM holds WHERE session = $1 AND (holder, sha256) IN (SELECT holder, sha256 FROM holds WHERE session = $1 LIMIT $2)", id, rows)
			if hashes != nil {
				s.markOrphans(c, scope, hashes)
			}
		})
		if more && err == nil {
			err = s.deleteOrphans(ctx, scope)
		}
	}
	return err
}
