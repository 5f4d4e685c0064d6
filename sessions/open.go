package sessions

import (
	"cmp"
	"context"
	"errors"
	"time"
	"unicode/utf8"

	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	maxNameBytes = 1024
	maxPage      = 1000
)

// Options say which session to open.
type Options struct {
	// Owner is the caller. No other owner can find the session.
	Owner string
	// Key names the session among its owner's, in at most 1,024 bytes. Empty opens a
	// session that can be found only by its ID.
	Key string
	// User, if set, is the end user whose quotas the session counts against. It does not keep
	// keys apart: rejoining with another user is refused.
	User string
	// MinimumIsolation is the floor for every call. Rejoining never lowers it.
	MinimumIsolation sandbox.Isolation
	// Grants are those that the session's calls may name. Rejoining with one that the
	// session lacks is refused.
	Grants []string
	// WidenGrants adds those that it lacks. That replaces the interpreters, since code left
	// by an earlier cell could use them. The files stay.
	WidenGrants bool
}

func checkName(what, name string) error {
	if len(name) > maxNameBytes || !utf8.ValidString(name) {
		return sandbox.Refuse(sandbox.ReasonRequest, "the session's %s has %d bytes: it must be UTF-8, within the limit of %d", what, len(name), maxNameBytes)
	}
	return nil
}

// Open rejoins the owner's session with this key, or creates it. The sandbox itself
// starts at the first call.
func (m *Manager) Open(ctx context.Context, options Options) (session *Session, created bool, err error) {
	if m.closing.Err() != nil {
		return nil, false, errClosing
	}
	err = cmp.Or(check.OperatorFloor(ctx, &m.dispatcher.Description), checkName("key", options.Key), checkName("user", options.User), check.GrantNames(options.Grants),
		check.Floor(&m.dispatcher.Description, options.MinimumIsolation), m.config.Broker.Check(options.Owner, options.Grants, true))
	for err == nil {
		if session, err = m.rejoin(ctx, options); !errors.Is(err, sandbox.ErrSessionNotFound) {
			break
		}
		row := newRow(options.Owner, options.Key)
		row.User, row.MinimumIsolation, row.Grants = options.User, options.MinimumIsolation, union(options.Grants, nil)
		if err = m.store.Create(ctx, row, nil, m.quotas); err == nil {
			return m.handle(row), true, nil
		} else if errors.Is(err, store.ErrKeyInUse) {
			err = nil // Another request has just made it.
		}
	}
	return session, false, m.refusal(ctx, err)
}

func newRow(owner, key string) *store.Session {
	now := time.Now()
	return &store.Session{Owner: owner, SessionInfo: sandbox.SessionInfo{ID: check.NewID(), Key: key, Created: now, LastUsed: now}}
}

func (m *Manager) rejoin(ctx context.Context, options Options) (*Session, error) {
	if options.Key == "" {
		return nil, errNotFound
	}
	row, err := m.store.Find(ctx, options.Owner, options.Key)
	if err != nil {
		return nil, m.refusal(ctx, err)
	}
	if options.User != "" && options.User != row.User {
		return nil, sandbox.Refuse(sandbox.ReasonPermission, "the session with this key was not opened for this end user: give each user's sessions keys of their own")
	}
	row = m.settled(ctx, row)
	if err := check.SessionGrants(row.Grants, options.Grants); err != nil {
		if !options.WidenGrants {
			return nil, err
		}
		if row, err = m.handle(row).widen(ctx, options.Grants); err != nil {
			return nil, err
		}
	}
	if raise := options.MinimumIsolation > row.MinimumIsolation; raise {
		row.MinimumIsolation = options.MinimumIsolation
		err = m.store.Touch(ctx, row.ID, row.MinimumIsolation)
	} else {
		_ = m.touch(ctx, row) // Rejoining must work on a full disk, to read the session or to close it.
	}
	if err != nil {
		return nil, m.refusal(ctx, err)
	}
	return m.handle(row), nil
}

// touch puts off a session's expiry, with few writes.
func (m *Manager) touch(ctx context.Context, row *store.Session) error {
	if time.Since(row.LastUsed) < m.config.Expiry/100 {
		return nil
	}
	return m.store.Touch(ctx, row.ID, sandbox.IsolationNone)
}

// settled puts a call that a crash cut off into the chain, even if no other follows. If that
// fails, row stands.
func (m *Manager) settled(ctx context.Context, row *store.Session) *store.Session {
	if row.Claimed && !row.Leased && !m.busy(row.ID) {
		_ = m.handle(row).inTurn(ctx, func(t *turn) error {
			row = t.row
			return nil
		})
	}
	return row
}

// Get finds a session by its ID. Another owner's looks like one that does not exist.
func (m *Manager) Get(ctx context.Context, owner, id string) (*Session, error) {
	if check.ID(id) != nil {
		return nil, errNotFound
	}
	row, err := m.store.Get(ctx, id)
	if err != nil {
		return nil, m.refusal(ctx, err)
	}
	if row.Owner != owner {
		return nil, errNotFound
	}
	return m.handle(m.settled(ctx, row)), nil
}

// A Filter chooses among an owner's sessions. The zero Filter is the first page of all.
type Filter struct {
	Key, User string
	// After is the last ID of the page before.
	After string
	// Limit is at most 1,000, which is also what zero means.
	Limit int
}

// List returns one page of an owner's sessions, sorted by ID.
func (m *Manager) List(ctx context.Context, owner string, filter Filter) ([]sandbox.SessionInfo, error) {
	if filter.After != "" && check.ID(filter.After) != nil {
		return nil, sandbox.Refuse(sandbox.ReasonRequest, "a page starts after a session's ID")
	}
	var rows []*store.Session
	var err error
	if filter.Key == "" {
		rows, err = m.store.List(ctx, owner, store.Filter{User: filter.User, After: filter.After, Limit: pageSize(filter.Limit)})
	} else if row, findErr := m.store.Find(ctx, owner, filter.Key); findErr == nil {
		if row.ID > filter.After && (filter.User == "" || filter.User == row.User) {
			rows = append(rows, row)
		}
	} else if !errors.Is(findErr, store.ErrNotFound) {
		err = findErr
	}
	infos := make([]sandbox.SessionInfo, len(rows))
	for i, row := range rows {
		infos[i] = row.SessionInfo
	}
	return infos, m.refusal(ctx, err)
}

func pageSize(limit int) int {
	if limit <= 0 {
		return maxPage
	}
	return min(limit, maxPage)
}
