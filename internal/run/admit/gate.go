// Package admit decides when a caller's work may start. It shares a fixed number of slots fairly
// between callers, and limits each caller's rate.
package admit

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// The queue that a caller gets unless it is configured otherwise.
const (
	// DefaultQueueLength is how many of one caller's calls may wait for a slot.
	DefaultQueueLength = 256
	// DefaultQueueWait is how long each of them may wait.
	DefaultQueueWait = 5 * time.Second
)

// A Gate gives out slots. A free slot goes to the waiting caller that holds the fewest. A quarter of the
// slots are reserved for callers that hold none, so that one caller's long runs never make another wait.
type Gate struct {
	// what names the slots in refusals.
	what string
	// reserve is how many slots only a caller that holds none may take.
	reserve int
	// perCaller is the most slots that one caller may hold.
	perCaller   int
	queueLength int
	queueWait   time.Duration

	mu   sync.Mutex
	free int
	// tickets numbers the waiters in order of arrival, which breaks ties between callers.
	tickets uint64
	// callers has only those that hold a slot or wait for one.
	callers map[string]*caller
}

type caller struct {
	held    int
	waiting []*waiter
}

type waiter struct {
	ticket  uint64
	granted chan struct{}
}

// NewGate returns a gate where each caller may have queue calls waiting, each for at most wait. Refusals
// name the slots as what, such as "runs at once".
func NewGate(what string, slots, queue int, wait time.Duration) *Gate {
	return &Gate{
		what:        what,
		reserve:     slots / 4,
		perCaller:   slots,
		queueLength: queue,
		queueWait:   wait,
		free:        slots,
		callers:     map[string]*caller{},
	}
}

// NewCap returns a gate whose callers do not compete: each has slots of its own.
func NewCap(what string, slots, queue int, wait time.Duration) *Gate {
	g := NewGate(what, math.MaxInt, queue, wait)
	g.perCaller = slots
	return g
}

// Acquire waits for a slot for the named caller. Call release exactly once. Any error is a capacity
// refusal.
func (g *Gate) Acquire(ctx context.Context, name string) (release func(), err error) {
	g.mu.Lock()
	c := g.callers[name]
	if c == nil {
		c = &caller{}
		g.callers[name] = c
	}
	release = func() { g.release(name, c) }
	if len(c.waiting) == 0 && g.mayTake(c) {
		g.free--
		c.held++
		g.mu.Unlock()
		return release, nil
	}
	if len(c.waiting) >= g.queueLength {
		g.forgetIfIdle(name, c)
		g.mu.Unlock()
		return nil, sandbox.Refuse(sandbox.ReasonCapacity, "too many %s: this caller's queue of %d is full", g.what, g.queueLength)
	}
	g.tickets++
	w := &waiter{ticket: g.tickets, granted: make(chan struct{})}
	c.waiting = append(c.waiting, w)
	g.mu.Unlock()

	select {
	case <-w.granted:
		return release, nil
	case <-ctx.Done():
		err = check.Canceled(ctx)
	case <-time.After(g.queueWait):
		err = sandbox.Refuse(sandbox.ReasonCapacity, "too many %s: no turn came within %s", g.what, g.queueWait)
	}
	if !g.leave(name, c, w) {
		release()
	}
	return nil, err
}

func (g *Gate) mayTake(c *caller) bool {
	mayUseReserve := c.held == 0 && g.free > 0
	return c.held < g.perCaller && (g.free > g.reserve || mayUseReserve)
}

// leave takes w out of its caller's queue. It reports false if w was granted a slot in the meantime.
func (g *Gate) leave(name string, c *caller, w *waiter) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	i := slices.Index(c.waiting, w)
	if i < 0 {
		return false
	}
	c.waiting = slices.Delete(c.waiting, i, i+1)
	g.forgetIfIdle(name, c)
	return true
}

func (g *Gate) release(name string, c *caller) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.free++
	c.held--
	g.forgetIfIdle(name, c)
	for next := g.next(); next != nil; next = g.next() {
		g.free--
		next.held++
		close(next.waiting[0].granted)
		next.waiting = next.waiting[1:]
	}
}

// next returns the waiting caller that should get a slot now, or nil if none may.
func (g *Gate) next() (best *caller) {
	for _, c := range g.callers {
		if len(c.waiting) == 0 || !g.mayTake(c) {
			continue
		}
		if best == nil || c.comesBefore(best) {
			best = c
		}
	}
	return best
}

// comesBefore orders two waiting callers: by the fewest slots held, and then by the longest wait.
func (c *caller) comesBefore(other *caller) bool {
	if c.held != other.held {
		return c.held < other.held
	}
	return c.waiting[0].ticket < other.waiting[0].ticket
}

func (g *Gate) forgetIfIdle(name string, c *caller) {
	if c.held == 0 && len(c.waiting) == 0 {
		delete(g.callers, name)
	}
}
