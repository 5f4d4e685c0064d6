package admit

import (
	"container/list"
	"context"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Memory is a budget of bytes. Nobody knows beforehand how much a cell will need, so a call takes
// little at first and more as it grows, and waits when there is none.
//
// Calls that all hold some and wait for more would wait for ever. So the budget has two parts: a pool
// that everyone shares, and a reserve for one call at a time, the leader. With the reserve the leader
// can finish, and then what it held is free for the next.
type Memory struct {
	queue
	limit, reserve int64
	// runtime is nil unless Go's own memory follows the budget.
	runtime *goRuntime

	// large is the part of used that is held by shares which hold much.
	large int64
	// leader is the request that may use the reserve, or nil. Its share held leaderBase when it was chosen.
	leader      *Ticket
	leaderShare Share
	leaderBase  int64
	// owing has the former leaders that have not ended, and left their shares past the limit.
	owing map[*Ticket]Share
	// evictable has the leases of sandboxes that can be put to sleep, the least recently used first.
	evictable list.List
	// reclaiming is set while a goroutine makes room for the waiters, and arrived tells it of a new one.
	reclaiming bool
	arrived    chan struct{}
}

const (
	largeRequest = 1 << 20
	// moveWait is enough to put a user's idle sandboxes to sleep. An upload must not wait longer for room in
	// its user's share, because it takes up the caller's meanwhile.
	moveWait = 250 * time.Millisecond
)

// MemoryConfig holds a [Memory]'s settings.
type MemoryConfig struct {
	// Limit is the whole budget.
	Limit int64
	// LargestCall is how much one call can grow by. The reserve is that large, up to a third of Limit.
	LargestCall int64
	// QueueLength and QueueWait bound the waiters whose code has not begun, as for a [Gate].
	QueueLength int
	QueueWait   time.Duration
	// TuneRuntime makes Go's memory limit and its collections follow the budget. That affects the
	// whole process.
	TuneRuntime bool
}

// NewMemory returns a budget of which nothing is used.
func NewMemory(config MemoryConfig) *Memory {
	m := &Memory{
		limit:   config.Limit,
		reserve: min(config.LargestCall, config.Limit/3),
		owing:   map[*Ticket]Share{},
		arrived: make(chan struct{}, 1),
	}
	if config.TuneRuntime {
		m.runtime = newGoRuntime(config.Limit)
	}
	m.init("memory", config.QueueLength, config.QueueWait, m.hasRoomFor)
	m.onChange = m.countLarge
	return m
}

// Used returns how much of the budget is held.
func (m *Memory) Used() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.used
}

func (m *Memory) pool() int64 { return m.limit - m.reserve }

// userLimit is the most of the pool that one end user may hold.
func (m *Memory) userLimit() int64 { return m.pool() / 2 }

// holdsMuch reports whether a share with this many bytes must leave some to those who hold little. A request
// that has no user yet is soon counted so, since one user could send any number of them.
func (m *Memory) holdsMuch(share Share, held int64) bool {
	if share.kind == requestKind {
		return held > largeRequest
	}
	return held > m.pool()/32
}

func (m *Memory) countLarge(share Share, before, after int64) {
	if m.holdsMuch(share, before) {
		m.large -= before
	}
	if m.holdsMuch(share, after) {
		m.large += after
	}
}

func (m *Memory) pastUserLimit(w *waiter) bool { return w.user.held+w.amount > m.userLimit() }

func (m *Memory) hasRoomFor(w *waiter) bool {
	// Those who hold little always have this much between them, whatever a leader does.
	forLittle := m.pool() / 8
	much := m.holdsMuch(w.share, w.user.held+w.amount)
	switch {
	case w.moving:
		// The bytes are held already, by another share.
		return w.user.held == 0 || !m.pastUserLimit(w)
	case m.used+w.amount > m.limit:
		return false
	case w.ticket == m.leader:
		return m.large+w.amount <= m.limit-forLittle
	case m.pastUserLimit(w):
		return false
	case !much && m.used-m.large+w.amount <= forLittle:
		return true
	}
	room := m.pool()
	if m.holdsMuch(CallerShare(w.share.Caller), w.user.caller.held+w.amount) {
		room -= m.pool() / 8
	}
	if much {
		room -= forLittle
	}
	return m.used-m.usedOfReserve()+w.amount <= room
}

// usedOfReserve is how much the leader has grown by.
func (m *Memory) usedOfReserve() int64 {
	user := m.users[m.leaderShare]
	if m.leader == nil || user == nil {
		return 0
	}
	return min(max(user.held-m.leaderBase, 0), m.reserve)
}

// take gets a waiter its bytes, and calls taken once it has them. Even after that it can fail, if the
// request does not get its processor back. Any error is a refusal.
func (m *Memory) take(ctx context.Context, w *waiter, taken func()) error {
	if w.amount > m.limit {
		return sandbox.Refuse(sandbox.ReasonCapacity, "the call needs %s of memory, and the daemon's whole budget is %s",
			size.Format(w.amount), size.Format(m.limit))
	}
	m.mu.Lock()
	if m.tryTake(w) {
		m.mu.Unlock()
		taken()
		return nil
	}
	err := m.join(w)
	if err == nil {
		m.startReclaiming()
	}
	m.mu.Unlock()
	if err != nil {
		return err
	}
	ticket := TicketOf(ctx)
	patience := m.patience
	switch {
	case w.admitted:
		patience = ticket.Patience()
	case w.moving:
		patience = min(patience, moveWait)
	}
	return ticket.Idle(ctx, func() error {
		err := m.await(ctx, w, patience)
		if err == nil {
			taken()
		}
		return err
	})
}

// adjust changes what a share holds without waiting, even if that passes the limit.
func (m *Memory) adjust(share Share, bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.add(share, bytes)
	if bytes < 0 {
		m.serve()
	}
}
