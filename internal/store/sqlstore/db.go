// Package sqlstore is the store on an SQL database. Its statements are those that SQLite
// and PostgreSQL share.
package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
)

// A Dialect is what differs between databases.
type Dialect struct {
	// Blob is the type of a column of bytes, and Text, if set, that of text which sorts by its bytes.
	Blob, Text string
	// A database that processes share has a Lease, an expression for Now in Unix microseconds, and a
	// statement that leaves a transaction Alone among those that run it.
	Lease      time.Duration
	Now, Alone string
	// Begin starts a transaction that will write.
	Begin       string
	Connections int
	// Timeout, if set, bounds a transaction.
	Timeout time.Duration
	// Sync, if set, makes what has been committed reach the disk.
	Sync func() error
	// Deleted, if set, is told that a session has been deleted.
	Deleted func()
	// Explain puts one of the driver's errors into words that a caller may see.
	Explain func(error) error
}

// A Store implements [store.Store].
type Store struct {
	db      *sql.DB
	dialect Dialect
	// columns are what scanSessions reads.
	columns string
	// idle serves its waiters in order, so a large write, which comes in pieces, delays others by one piece.
	idle chan *conn
	// unflushed is set while a committed write is not known to be on the disk.
	unflushed atomic.Bool
}

// New brings the database to the current format. Closing the store closes db.
func New(ctx context.Context, db *sql.DB, dialect Dialect) (*Store, error) {
	dialect.Text, dialect.Now = cmp.Or(dialect.Text, "TEXT"), cmp.Or(dialect.Now, "1")
	s := &Store{db: db, dialect: dialect, columns: columns + ", claimed > " + dialect.Now, idle: make(chan *conn, dialect.Connections)}
	for range dialect.Connections {
		s.idle <- &conn{}
	}
	if err := s.migrate(ctx, migrations); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close waits for the statements in progress.
func (s *Store) Close() error {
	for range cap(s.idle) {
		c := <-s.idle
		c.drop()
		defer func() { s.idle <- c }() // Later calls find the database closed.
	}
	return s.db.Close()
}

// A conn keeps its prepared statements, and the first error of its present use. After one, it does nothing.
type conn struct {
	link       *sql.Conn
	statements map[string]*sql.Stmt

	ctx context.Context
	err error
	// own is set if err is ours, and not the driver's.
	own bool
	// heard is set once the database has answered in this use.
	heard bool
}

func (c *conn) drop() {
	for _, statement := range c.statements {
		_ = statement.Close()
	}
	if c.link != nil {
		_ = c.link.Close()
	}
	*c = conn{}
}

func (c *conn) fail(err error) {
	if c.err == nil && err != nil {
		c.err, c.own = err, true
	}
}

func (c *conn) prepare(query string) *sql.Stmt {
	if c.err == nil && c.statements[query] == nil {
		var statement *sql.Stmt
		if statement, c.err = c.link.PrepareContext(c.ctx, query); c.err == nil { //nolint:sqlclosecheck // drop closes it.
			c.statements[query] = statement
		}
	}
	return c.statements[query]
}

// exec reports whether any row was changed.
func (c *conn) exec(query string, args ...any) bool {
	statement := c.prepare(query)
	if c.err != nil {
		return false
	}
	var result sql.Result
	if result, c.err = statement.ExecContext(c.ctx, args...); c.err != nil {
		return false
	}
	c.heard = true
	changed, _ := result.RowsAffected()
	return changed > 0
}

// each scans every row into the same places, and calls visit, which must not use c.
func (c *conn) each(query string, args, into []any, visit func()) {
	statement := c.prepare(query)
	if c.err != nil {
		return
	}
	rows, err := statement.QueryContext(c.ctx, args...)
	if c.err = err; err != nil {
		return
	}
	defer rows.Close()
	c.heard = true
	for rows.Next() {
		if c.err = rows.Scan(into...); c.err != nil {
			return
		}
		visit()
	}
	c.err = rows.Err()
}

// one reports whether there was a row.
func (c *conn) one(query string, args []any, into ...any) (found bool) {
	c.each(query, args, into, func() { found = true })
	return found
}

// read lends a connection. Once it has one, ctx cannot cancel the work, whose outcome would then be unknown.
func (s *Store) read(ctx context.Context, work func(*conn)) error {
	var c *conn
	select {
	case c = <-s.idle:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { s.idle <- c }()
	if ctx = context.WithoutCancel(ctx); s.dialect.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.dialect.Timeout)
		defer cancel()
	}
	for {
		old := c.link != nil
		if c.ctx, c.err, c.own, c.heard = ctx, nil, false, false; !old {
			c.link, c.err = s.db.Conn(ctx)
			c.statements = map[string]*sql.Stmt{}
		}
		if c.err == nil {
			work(c)
		}
		err, heard := c.err, c.heard
		if err == nil || c.own {
			return err
		}
		// A kept connection may have died since its last use. A first statement is safe to repeat.
		if c.drop(); heard || !old {
			return s.dialect.Explain(err)
		}
	}
}

// write runs a transaction, which outlives the process but has not yet reached the disk.
func (s *Store) write(ctx context.Context, work func(*conn)) error {
	if err := s.catchUp(); err != nil {
		return err
	}
	return s.read(ctx, func(c *conn) {
		c.exec(s.dialect.Begin)
		work(c)
		if c.exec("COMMIT"); c.err != nil {
			_, _ = c.link.ExecContext(c.ctx, "ROLLBACK") // Some errors have done that already.
		}
	})
}

// durably is write, and then waits for the disk without holding a connection.
func (s *Store) durably(ctx context.Context, work func(*conn)) error {
	if err := s.write(ctx, work); err != nil || s.dialect.Sync == nil {
		return err
	}
	err := s.dialect.Sync()
	if err != nil {
		s.unflushed.Store(true)
	}
	return err
}

// catchUp repeats a flush that failed. Until one works, nothing may be written or acknowledged.
func (s *Store) catchUp() error {
	if !s.unflushed.Load() {
		return nil
	}
	err := s.dialect.Sync()
	s.unflushed.Store(err != nil)
	return err
}

// Exec runs a statement of the dialect's own.
func (s *Store) Exec(ctx context.Context, statement string) error {
	return s.read(ctx, func(c *conn) { _, c.err = c.link.ExecContext(c.ctx, statement) })
}

var _ store.Store = (*Store)(nil)
