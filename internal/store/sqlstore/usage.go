package sqlstore

import (
	"context"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file keeps what each owner and each of its end users holds, and has run.

// charge adds to the usage of the owner and the end user of s. The amounts may be negative. It locks the
// usage rows until the transaction ends, which is what makes quotas exact.
func charge(c *conn, s *store.Session, more sandbox.Usage) {
	for _, user := range s.Accounts() {
		c.exec(`INSERT INTO usage VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (owner, end_user) DO UPDATE SET
			sessions = usage.sessions + $3, bytes = usage.bytes + $4, calls = usage.calls + $5, running = usage.running + $6`,
			blob(s.Owner), blob(user), more.Sessions, more.StoredBytes, more.Calls, more.Running.Microseconds())
	}
}

// checkQuotas fails the transaction if the owner or the end user of s is past a quota.
func checkQuotas(c *conn, s *store.Session, quotas store.Quotas, creating bool) {
	for _, user := range s.Accounts() {
		var used store.Usage
		c.one("SELECT sessions, bytes FROM usage WHERE owner = $1 AND end_user = $2",
			[]any{blob(s.Owner), blob(user)}, &used.Sessions, &used.Bytes)
		c.fail(quotas.Check(user, used, creating))
	}
}

// Usage implements [store.Store].
func (s *Store) Usage(ctx context.Context, owner string, f store.Filter) (total sandbox.Usage, users []sandbox.Usage, err error) {
	err = s.withConn(ctx, func(c *conn) {
		if found := scanUsage(c, "end_user = $2", blob(owner), blob("")); len(found) > 0 {
			total = found[0]
		}
		if f.User == "" {
			users = scanUsage(c, "end_user > $2 ORDER BY end_user LIMIT $3", blob(owner), blob(f.After), f.Limit)
		} else {
			users = scanUsage(c, "end_user > $2 AND end_user = $3", blob(owner), blob(f.After), blob(f.User))
		}
	})
	return total, users, err
}

// scanUsage returns the rows that meet a condition, among those of the owner that is the first argument.
func scanUsage(c *conn, condition string, args ...any) (all []sandbox.Usage) {
	var u sandbox.Usage
	var microseconds int64
	query := "SELECT end_user, sessions, bytes, calls, running FROM usage WHERE owner = $1 AND " + condition
	c.each(query, args, []any{&u.User, &u.Sessions, &u.StoredBytes, &u.Calls, &microseconds}, func() {
		u.Running = time.Duration(microseconds) * time.Microsecond
		all = append(all, u)
	})
	return all
}
