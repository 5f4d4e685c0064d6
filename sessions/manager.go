// Package sessions keeps one sandbox for each conversation: who owns it, whose turn
// it is, its chain of records, and when it ends. It works with any provider.
package sessions

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	"github.com/plimsoll-sandbox/plimsoll/internal/dispatch"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const maxKeyBytes = 1024

// Config holds a [Manager]'s settings. Zero in a field means its default.
type Config struct {
	// MaxPerOwner caps the sessions that one owner has open. The default is 10,000.
	MaxPerOwner int
	// Expiry is how long an unused session is kept. The default is the provider's, or
	// else 7 days.
	Expiry time.Duration
	// Broker holds the grants, for which an owner is a caller. Without one there are none.
	Broker *broker.Broker
	// Admit, if set, is asked for room once a call has its session's turn, so that a
	// call that waits for its session holds none. Its errors must be refusals.
	Admit func(ctx context.Context, owner string) (release func(), err error)
}

// A Manager holds sessions. It is safe for concurrent use.
type Manager struct {
	dispatcher *dispatch.Dispatcher
	config     Config
	answers    answerCache

	mu     sync.Mutex
	closed bool
	byID   map[string]*Session
	byName map[name]*Session
	usage  map[string]*usage
}

// usage is what one owner holds.
type usage struct {
	sessions int
	records  atomic.Int64
}

// name is a struct, not a joined string, so that no two pairs collide.
type name struct{ owner, key string }

// NewManager returns a manager whose sessions run on provider. Close it first.
func NewManager(provider *sandbox.Provider, config Config) (*Manager, error) {
	config.MaxPerOwner = cmp.Or(config.MaxPerOwner, 10_000)
	config.Expiry = cmp.Or(config.Expiry, provider.Describe().SessionExpiry, 7*24*time.Hour)
	return &Manager{
		dispatcher: dispatch.New(provider.Backend),
		config:     config,
		byID:       map[string]*Session{},
		byName:     map[name]*Session{},
		usage:      map[string]*usage{},
	}, nil
}

// Config returns the settings, with the defaults filled in.
func (m *Manager) Config() Config { return m.config }

// Options say which session to open.
type Options struct {
	// Owner is the caller. No other owner can find the session.
	Owner string
	// Key names the session among its owner's, in at most 1,024 bytes. Empty opens a
	// session that cannot be rejoined.
	Key string
	// MinimumIsolation is the floor for every call. Rejoining never lowers it.
	MinimumIsolation sandbox.Isolation
	// Grants are those that the session's calls may name. Rejoining with one that the
	// session lacks is refused.
	Grants []string
	// WidenGrants adds those that it lacks. That replaces the interpreters, since code left
	// by an earlier cell could use them. The files stay.
	WidenGrants bool
}

// Open rejoins the owner's session with this key, or creates it. The sandbox itself
// starts at the first call.
func (m *Manager) Open(ctx context.Context, options Options) (session *Session, created bool, err error) {
	if session, created, err = m.open(options); err == nil {
		err = session.ensureGrants(ctx, options.Grants, options.WidenGrants)
	}
	if err != nil {
		return nil, false, err
	}
	return session, created, nil
}

func (m *Manager) open(options Options) (session *Session, created bool, err error) {
	if len(options.Key) > maxKeyBytes {
		return nil, false, sandbox.Refuse(sandbox.ReasonRequest,
			"the session key has %d bytes, past the limit of %d", len(options.Key), maxKeyBytes)
	}
	if err := dispatch.CheckFloor(&m.dispatcher.Description, options.MinimumIsolation); err != nil {
		return nil, false, err
	}
	if err := cmp.Or(dispatch.CheckGrantNames(options.Grants), m.config.Broker.Check(options.Owner, options.Grants, true)); err != nil {
		return nil, false, err
	}
	key := name{options.Owner, options.Key}

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil, false, sandbox.Refuse(sandbox.ReasonEnvironment, "shutting down")
	}
	if s := m.byName[key]; s != nil {
		s.rejoin(options.MinimumIsolation)
		return s, false, nil
	}
	if m.usage[key.owner] == nil {
		m.usage[key.owner] = &usage{}
	}
	if m.usage[key.owner].sessions >= m.config.MaxPerOwner {
		return nil, false, sandbox.Refuse(sandbox.ReasonCapacity,
			"this caller is at its limit of %d sessions: close one", m.config.MaxPerOwner)
	}
	s := newSession(m, key, options.MinimumIsolation)
	s.grants = union(nil, options.Grants)
	m.byID[s.id] = s
	if key.key != "" {
		m.byName[key] = s
	}
	s.usage.sessions++
	return s, true, nil
}

// Get finds a session by its ID. Another owner's looks like one that does not exist.
func (m *Manager) Get(_ context.Context, owner, id string) (*Session, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.byID[id]; s != nil && s.name.owner == owner {
		return s, nil
	}
	return nil, errNotFound
}

var errNotFound = sandbox.Refuse(sandbox.ReasonRequest,
	"%w: it was closed, it expired, or it never existed", sandbox.ErrSessionNotFound)

// Close interrupts every call and ends every session.
func (m *Manager) Close() error {
	m.mu.Lock()
	m.closed = true
	var all []*Session
	for _, s := range m.byID {
		all = append(all, s)
	}
	m.mu.Unlock()
	for _, s := range all {
		m.remove(s, false)
	}
	for _, s := range all {
		s.release()
	}
	return nil
}

// remove makes s unfindable and interrupts its calls, and reports whether it did.
// The test for idleness is made under the same locks, so no call can slip in after it.
func (m *Manager) remove(s *Session, onlyIfExpired bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !s.end(onlyIfExpired) {
		return false
	}
	delete(m.byID, s.id)
	delete(m.byName, s.name)
	if s.usage.sessions--; s.usage.sessions == 0 {
		delete(m.usage, s.name.owner)
	}
	return true
}
