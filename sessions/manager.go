// Package sessions keeps one sandbox for each conversation: who owns it, whose turn it
// is, its chain of records, where its state is stored, and when it ends. It works with any
// provider. docs/sessions.md says what is promised.
package sessions

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/machine"
	"github.com/plimsoll-sandbox/plimsoll/internal/run"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/memstore"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A Store is where sessions are kept. Packages sqlite and postgres make one. Apart from Close, its methods
// are not for other packages, and may change.
type Store = store.Store

// Config holds a [Manager]'s settings. Zero in a field means its default.
type Config struct {
	// Store is not closed by the manager. Without one, sessions are held in memory, and end with it.
	Store Store

	// MaxPerOwner caps one owner's sessions. The default is 10,000.
	MaxPerOwner int
	// MaxPerUser caps those of each end user that an owner names. The default is 1,000.
	MaxPerUser int
	// BytesPerOwner caps what an owner's calls and saved state take, before compression. The
	// default is 64 GiB, or without a Store, a quarter of the machine's memory.
	BytesPerOwner int64
	// BytesPerUser is the same for each end user. The default is 4 GiB.
	BytesPerUser int64

	// SleepAfter is how long a session is idle before it leaves memory, if its provider has
	// snapshots. The default is 5 minutes.
	SleepAfter time.Duration
	// ReleaseAfter is how long one is idle before it loses its box, and with that its
	// variables, if its provider has none. The default is an hour.
	ReleaseAfter time.Duration
	// Expiry is how long an unused session is kept. The default is 7 days.
	Expiry time.Duration

	// Broker holds the grants, for which an owner is a caller. Without one there are none.
	Broker *broker.Broker
	// Admit, if set, is asked for room once a call has its session's turn, so that a
	// call that waits for its session holds none. Its errors must be refusals.
	Admit func(ctx context.Context, owner string) (release func(), err error)
	// Logger is told of the store's failures. The default discards.
	Logger *slog.Logger
}

// A Manager holds sessions. It is safe for concurrent use.
type Manager struct {
	dispatcher *run.Dispatcher
	traits     traits
	config     Config
	store      store.Store
	assets     *assets
	quotas     store.Quotas

	closing context.Context
	close   context.CancelFunc
	sweeper sync.WaitGroup

	mu sync.Mutex
	// awake has the sessions that are in use or hold a sandbox. The rest are only in the store.
	awake map[string]*live
}

// NewManager returns a manager whose sessions run on provider. Close it before the provider.
func NewManager(provider *sandbox.Provider, config Config) (*Manager, error) {
	m := &Manager{dispatcher: run.New(provider.Backend), store: config.Store, awake: map[string]*live{}}
	m.traits = traitsOf(&m.dispatcher.Description)
	if m.store == nil {
		m.store, config.BytesPerOwner = memstore.New(), cmp.Or(config.BytesPerOwner, machine.MemoryBytes()/4)
	}
	config.MaxPerOwner, config.MaxPerUser = cmp.Or(config.MaxPerOwner, 10_000), cmp.Or(config.MaxPerUser, 1000)
	config.BytesPerOwner, config.BytesPerUser = cmp.Or(config.BytesPerOwner, 64<<30), cmp.Or(config.BytesPerUser, 4<<30)
	config.SleepAfter, config.ReleaseAfter = cmp.Or(config.SleepAfter, 5*time.Minute), cmp.Or(config.ReleaseAfter, time.Hour)
	config.Expiry = cmp.Or(config.Expiry, 7*24*time.Hour)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	m.config, m.assets = config, &assets{store: m.store}
	m.quotas = store.Quotas{
		Owner: store.Usage{Sessions: config.MaxPerOwner, Bytes: config.BytesPerOwner},
		User:  store.Usage{Sessions: config.MaxPerUser, Bytes: config.BytesPerUser},
	}
	m.closing, m.close = context.WithCancel(context.Background())
	m.sweeper.Go(m.sweep)
	return m, nil
}

// Config returns the settings, with the defaults filled in.
func (m *Manager) Config() Config { return m.config }

// Close interrupts every call, and waits for their records. With a Store, the sessions and
// their boxes are left for the next manager.
func (m *Manager) Close() error {
	m.close()
	m.sweeper.Wait()
	m.mu.Lock()
	var all sync.WaitGroup
	for _, l := range m.awake {
		all.Go(func() { l.stop(errClosing, m.config.Store != nil) })
	}
	m.mu.Unlock()
	all.Wait()
	return nil
}

func (m *Manager) sweep() {
	const batch = 1000
	for {
		before := time.Now().Add(-m.config.Expiry)
		rows, err := m.store.Unused(m.closing, before, batch)
		deleted := 0
		for _, row := range rows {
			if m.closing.Err() == nil && !m.busy(row.ID) && m.delete(m.closing, row.ID, before) == nil {
				deleted++
			}
		}
		if deleted > batch/2 {
			continue
		}
		if err == nil && m.shared() {
			err = m.store.Collect(m.closing, false) // No replica starts alone, which is when a folder's store does it.
		}
		if err != nil {
			_ = m.refusal(m.closing, err) // For the log.
		}
		select {
		case <-time.After(min(m.config.Expiry/4, time.Minute)):
		case <-m.closing.Done():
			return
		}
	}
}

// delete ends a session, but with a time that is not zero, only one that is unused since.
func (m *Manager) delete(ctx context.Context, id string, unusedSince time.Time) error {
	row, err := m.store.Delete(ctx, id, unusedSince)
	if err != nil {
		return m.refusal(ctx, err)
	}
	m.mu.Lock()
	l := m.awake[id]
	m.mu.Unlock()
	if l == nil || !l.stop(errNotFound, false) || m.shared() { // Another daemon may have the box.
		m.discardBox(ctx, row)
	}
	return nil
}

func (m *Manager) discardBox(ctx context.Context, row *store.Session) {
	if row.Box != "" && row.Provider == m.dispatcher.Description.Provider {
		_ = m.dispatcher.Backend.Discard(context.WithoutCancel(ctx), row.Box) // If this fails, the box ends by itself.
	}
}

var (
	errNotFound = sandbox.Refuse(sandbox.ReasonRequest, "%w: it was closed, it expired, or it never existed", sandbox.ErrSessionNotFound)
	errClosing  = sandbox.Refuse(sandbox.ReasonEnvironment, "shutting down")
)

// refusal is for a failure of the store that came before any code ran.
func (m *Manager) refusal(ctx context.Context, err error) error {
	_, refused := sandbox.NotDispatchedReason(err)
	_, quota := errors.AsType[store.QuotaError](err)
	switch {
	case err == nil || refused:
		return err
	case quota || errors.Is(err, store.ErrStale):
		return sandbox.Refuse(sandbox.ReasonCapacity, "%w", err)
	case errors.Is(err, store.ErrNotFound):
		return errNotFound
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return check.Canceled(ctx)
	}
	m.config.Logger.ErrorContext(ctx, "the session store failed", "error", err)
	return sandbox.Refuse(sandbox.ReasonEnvironment, "the session store: %w", err)
}
