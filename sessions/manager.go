// Package sessions keeps one sandbox for each conversation: who owns it, whose turn it
// is, its chain of records, where its state is stored, and when it ends. It works with any
// provider. docs/sessions.md says what is promised.
package sessions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"runtime"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/machine"
	"github.com/plimsoll-sandbox/plimsoll/internal/run"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/checkpoint"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/memstore"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A Store is where sessions are kept. Packages sqlite and postgres make one. Apart from Close, its methods
// are not for other packages, and may change.
type Store = store.Store

// Config holds a [Manager]'s settings. Zero in a field means its default.
type Config struct {
	// Store keeps the sessions, and the manager does not close it. Without one, sessions are held in
	// memory, and end with the manager.
	Store Store

	// MaxPerOwner caps one owner's sessions. The default is one for each 512 of BytesPerOwner, so
	// that in practice only the bytes are a limit.
	MaxPerOwner int
	// MaxPerUser caps the sessions of each end user that an owner names. Its default follows
	// BytesPerUser in the same way.
	MaxPerUser int
	// BytesPerOwner caps what an owner's calls and saved state take, before compression. The
	// default is 64 GiB, or without a Store, a quarter of the machine's memory.
	BytesPerOwner int64
	// BytesPerUser is the same for each end user. The default is 4 GiB.
	BytesPerUser int64

	// EarlierStates is how many earlier states a session keeps, to be rewound to or forked at. They count against
	// the quotas, and are dropped before a call is refused for room. The default is 20, the most is 100, and a
	// negative number keeps none.
	EarlierStates int

	// SleepAfter is how long a session is idle before it leaves memory, if its provider has
	// snapshots. The default is 5 minutes.
	SleepAfter time.Duration
	// ReleaseAfter is how long a session is idle before it loses its box, and unless the provider has
	// checkpoints, its variables. It applies to providers without snapshots. The default is an hour.
	ReleaseAfter time.Duration
	// PauseLimit is how long a cell can stay paused at one place. The default is 7 days.
	PauseLimit time.Duration
	// CheckpointEveryCall stores a box's checkpoint with each call, before the answer, so that no crash can
	// lose the variables. By default it is stored about a second later. [NewManager] fails if the provider has
	// neither checkpoints nor snapshots.
	CheckpointEveryCall bool
	// Expiry is how long an unused session is kept. The default is 7 days.
	Expiry time.Duration
	// UploadExpiry is how long an unfinished upload is kept after its latest part. It counts against the
	// quotas until then. The default is an hour.
	UploadExpiry time.Duration

	// Broker holds the grants. It knows a session's owner as the caller. Without one there are no grants.
	Broker *broker.Broker
	// Admit, if set, waits for a slot to run in. It is called once a call has its session's turn, so a
	// call that waits for its session holds no slot. Its errors must be refusals.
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

	// checkpoints is the provider's backend, if that can checkpoint its boxes. checkpointing has a slot for each
	// checkpoint that is taken between calls.
	checkpoints   checkpoint.Backend
	checkpointing *admit.Gate
	templates     *templates

	// closing ends when Close is called.
	closing context.Context
	close   context.CancelFunc
	sweeper sync.WaitGroup

	// mu guards active, and some fields of each session in it. Do not wait for a turn while holding it.
	mu sync.Mutex
	// active has the sessions that are in use or hold a sandbox, by ID. All others are only in the store.
	active map[string]*activeSession
}

// NewManager returns a manager whose sessions run on provider. Close it before the provider.
func NewManager(provider *sandbox.Provider, config Config) (*Manager, error) {
	m := &Manager{dispatcher: run.New(provider.Backend), store: config.Store, active: map[string]*activeSession{}}
	m.traits = traitsOf(&m.dispatcher.Description)
	m.checkpoints, _ = provider.Backend.(checkpoint.Backend)
	if config.CheckpointEveryCall && m.checkpoints == nil && !m.traits.savesVariables {
		return nil, fmt.Errorf("the %s provider cannot store a session's variables with every call: use gvisor or wasm", m.dispatcher.Description.Provider)
	}
	if config.EarlierStates > maxEarlierStates {
		return nil, fmt.Errorf("a session can keep at most %d earlier states, not %d", maxEarlierStates, config.EarlierStates)
	}
	if m.store == nil {
		m.store = memstore.New()
		config.BytesPerOwner = cmp.Or(config.BytesPerOwner, machine.MemoryBytes()/4)
	}
	m.store = roomMakingStore{m.store}
	config.EarlierStates = cmp.Or(config.EarlierStates, 20)
	config.BytesPerOwner = cmp.Or(config.BytesPerOwner, 64<<30)
	config.BytesPerUser = cmp.Or(config.BytesPerUser, 4<<30)
	config.MaxPerOwner = cmp.Or(config.MaxPerOwner, sessionsIn(config.BytesPerOwner))
	config.MaxPerUser = cmp.Or(config.MaxPerUser, sessionsIn(config.BytesPerUser))
	config.SleepAfter = cmp.Or(config.SleepAfter, 5*time.Minute)
	config.ReleaseAfter = cmp.Or(config.ReleaseAfter, time.Hour)
	config.Expiry = cmp.Or(config.Expiry, 7*24*time.Hour)
	config.PauseLimit = cmp.Or(config.PauseLimit, 7*24*time.Hour)
	config.UploadExpiry = cmp.Or(config.UploadExpiry, time.Hour)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	m.config = config
	m.assets = &assets{store: m.store}
	m.quotas = store.Quotas{
		Owner: store.Usage{Sessions: config.MaxPerOwner, Bytes: config.BytesPerOwner},
		User:  store.Usage{Sessions: config.MaxPerUser, Bytes: config.BytesPerUser},
	}
	m.closing, m.close = context.WithCancel(context.Background())
	m.sweeper.Go(m.sweep)
	if m.checkpoints != nil {
		m.checkpointing = admit.NewGate("a checkpoint", max(runtime.GOMAXPROCS(0), 2), math.MaxInt32>>8, checkpointTime)
		m.templates = &templates{store: m.store, touched: map[string]time.Time{}}
		m.sweeper.Go(m.tendCheckpoints)
	}
	return m, nil
}

// sessionsIn is the default cap on sessions under a quota of bytes. It can be reached only by sessions
// that have made no call, whose rows the quota does not count.
func sessionsIn(bytes int64) int {
	const rowBytes, least = 512, 10_000
	return int(min(max(bytes/rowBytes, least), math.MaxInt32))
}

// Config returns the settings, with the defaults filled in.
func (m *Manager) Config() Config { return m.config }

// Close interrupts every call, and waits for their records. With a Store, the sessions and
// their boxes are left for the next manager, after a checkpoint if the provider has those.
func (m *Manager) Close() error {
	m.close()
	m.sweeper.Wait()
	m.mu.Lock()
	var all sync.WaitGroup
	for _, active := range m.active {
		all.Go(func() { active.stop(errClosing, m.config.Store != nil) })
	}
	m.mu.Unlock()
	all.Wait()
	return nil
}

// CheckHealth returns why no call could be stored now, or nil.
func (m *Manager) CheckHealth(ctx context.Context) error { return m.store.Check(ctx) }

// delete ends a session and destroys its sandbox. If unusedSince is not zero, a session that has been used
// since then is kept, and is reported as not found.
func (m *Manager) delete(ctx context.Context, id string, unusedSince time.Time) error {
	row, err := m.store.Delete(ctx, id, unusedSince)
	if err != nil {
		return m.refusal(ctx, err)
	}
	m.mu.Lock()
	active := m.active[id]
	m.mu.Unlock()
	closedHere := active != nil && active.stop(errNotFound, false)
	// With a shared store, another daemon may have moved the session to a box that this one did not close.
	if !closedHere || m.shared() {
		m.discardBox(ctx, row)
	}
	return nil
}

// discardBox destroys the box that row names, if it is one of this provider's.
func (m *Manager) discardBox(ctx context.Context, row *store.Session) {
	if row.Box != "" && row.Provider == m.dispatcher.Description.Provider {
		_ = m.dispatcher.Backend.Discard(context.WithoutCancel(ctx), row.Box) // If this fails, the box ends by itself.
	}
}

var (
	errNotFound = sandbox.Refuse(sandbox.ReasonRequest, "%w: it was closed, it expired, or it never existed", sandbox.ErrSessionNotFound)
	errClosing  = sandbox.Refuse(sandbox.ReasonEnvironment, "%w", sandbox.ErrShuttingDown)
)

// refusal turns the store's error into a refusal, and logs it if it is unexpected. Use it only before any
// code has run. It returns nil for nil.
func (m *Manager) refusal(ctx context.Context, err error) error {
	_, refused := sandbox.NotDispatchedReason(err)
	_, quota := errors.AsType[store.QuotaError](err)
	switch {
	case err == nil || refused:
		return err
	case quota || errors.Is(err, store.ErrStale):
		return sandbox.Refuse(sandbox.ReasonCapacity, "%w", err)
	case errors.Is(err, store.ErrFull):
		// Every call would log this. The server logs it once, when it stops being ready.
		return sandbox.Refuse(sandbox.ReasonEnvironment, "the session store: %w: close some sessions, or add room", err)
	case errors.Is(err, store.ErrNotFound):
		return errNotFound
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return check.Canceled(ctx)
	}
	m.config.Logger.ErrorContext(ctx, "the session store failed", "error", err)
	return sandbox.Refuse(sandbox.ReasonEnvironment, "the session store: %w", err)
}
