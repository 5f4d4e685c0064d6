package sqlstore

import (
	"context"
	"fmt"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
)

// The column "claimed" is zero if there is no claim. Otherwise it is the end of the claim's lease by the
// database's own clock, so the daemons' clocks need not agree. In a store that is not shared, the clock
// stands at 1 and the lease is zero, so every claim's lease has already run out.

// Lease implements [store.Store].
func (s *Store) Lease() time.Duration { return s.dialect.Lease }

// leaseEnd is an SQL expression for the end of a lease that starts now.
func (s *Store) leaseEnd() string {
	return fmt.Sprintf("%s + %d", s.dialect.Now, s.dialect.Lease.Microseconds())
}

// Renew implements [store.Store].
func (s *Store) Renew(ctx context.Context, seen *store.Session) (interrupted bool, err error) {
	err = s.withConn(ctx, func(c *conn) { // One statement needs no transaction.
		query := "UPDATE sessions SET claimed = " + s.leaseEnd() + " WHERE id = $1 AND version = $2 AND claimed <> 0 RETURNING interrupted <> 0"
		if !c.one(query, []any{seen.ID, seen.Version}, &interrupted) {
			c.fail(store.ErrStale)
		}
	})
	return interrupted, err
}

// Interrupt implements [store.Store].
func (s *Store) Interrupt(ctx context.Context, id, requestID string) error {
	return s.write(ctx, func(c *conn) {
		c.exec(`UPDATE sessions SET interrupted = 1 WHERE id = $1 AND claimed <> 0
			AND sequence + 1 = (SELECT sequence FROM calls WHERE session = $1 AND request_id = $2)`, id, requestID)
	})
}
