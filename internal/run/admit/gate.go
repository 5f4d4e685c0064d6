// Package admit shares a fixed number of slots fairly between callers.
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

// A Gate hands out slots. A free slot goes to the waiting caller that holds the
// fewest, and a quarter of the slots are kept for callers that hold none, so that
// one caller's long runs never make another wait.
type Gate struct {
	what    string
	reserve int
	each    int
	queue   int
	wait    time.Duration

	mu      sync.Mutex
	free    int
	tickets uint64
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

// NewGate returns a gate where each caller may have queue calls waiting, each for at
// most wait. What names the slots in refusals.
func NewGate(what string, slots, queue int, wait time.Duration) *Gate {
	return &Gate{
		what: what, reserve: slots / 4, each: slots, queue: queue, wait: wait,
		free: slots, callers: map[string]*caller{},
	}
}

// NewCap returns a gate whose callers do not compete: each has slots of its own.
func NewCap(what string, slots, queue int, wait time.Duration) *Gate {
	g := NewGate(what, math.MaxInt, queue, wait)
	g.each = slots
	return g
}

// Acquire takes a slot for the named caller. Any error is a capacity refusal.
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
	if len(c.waiting) >= g.queue {
		g.forget(name, c)
		g.mu.Unlock()
		return nil, sandbox.Refuse(sandbox.ReasonCapacity, "too many %s: this caller's queue of %d is full", g.what, g.queue)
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
	case <-time.After(g.wait):
		err = sandbox.Refuse(sandbox.ReasonCapacity, "too many %s: no turn came within %s", g.what, g.wait)
	}
	if !g.leave(name, c, w) {
		release()
	}
	return nil, err
}

func (g *Gate) mayTake(c *caller) bool {
	return c.held < g.each && (g.free > g.reserve || g.free > 0 && c.held == 0)
}

// leave reports false if w was granted a slot in the meantime.
func (g *Gate) leave(name string, c *caller, w *waiter) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	i := slices.Index(c.waiting, w)
	if i < 0 {
		return false
	}
	c.waiting = slices.Delete(c.waiting, i, i+1)
	g.forget(name, c)
	return true
}

func (g *Gate) release(name string, c *caller) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.free++
	c.held--
	g.forget(name, c)
	for next := g.next(); next != nil; next = g.next() {
		g.free--
		next.held++
		close(next.waiting[0].granted)
		next.waiting = next.waiting[1:]
	}
}

func (g *Gate) next() (best *caller) {
	for _, c := range g.callers {
		if len(c.waiting) == 0 || !g.mayTake(c) {
			continue
		}
		if best == nil || c.held < best.held || c.held == best.held && c.waiting[0].ticket < best.waiting[0].ticket {
			best = c
		}
	}
	return best
}

func (g *Gate) forget(name string, c *caller) {
	if c.held == 0 && len(c.waiting) == 0 {
		delete(g.callers, name)
	}
}
