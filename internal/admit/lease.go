package admit

import (
	"container/list"
	"context"
)

// A Stage says how far a call has come, and so how long it waits for memory.
type Stage bool

const (
	// BeforeCode waits no longer than the queue allows, since the call can still be refused.
	BeforeCode Stage = false
	// DuringCode waits for as long as [Ticket.Patience] allows.
	DuringCode Stage = true
)

// A Lease is some bytes of a [Memory]. It can outlive the request that made it, and counts against
// the share of the last request that resized it. It is not safe for concurrent use. A nil Lease, which
// a request with no ticket gets, allows everything.
type Lease struct {
	memory *Memory
	bytes  int64
	// mapped is set for memory that is outside Go's heap.
	mapped bool

	// These are written with the memory's lock held.
	share   Share
	evict   func() bool
	element *list.Element
}

// NewLease returns an empty lease, for bytes in Go's heap.
func NewLease(ctx context.Context) *Lease {
	t := TicketOf(ctx)
	if t == nil {
		return nil
	}
	return &Lease{memory: t.memory, share: t.root.share}
}

// NewMappedLease returns an empty lease, for bytes that Go's collector does not know of.
func NewMappedLease(ctx context.Context) *Lease {
	lease := NewLease(ctx)
	if lease != nil {
		lease.mapped = true
	}
	return lease
}

// Evictable gives the budget a way to get the bytes back when others wait. evict must make the
// holder call [Lease.Release], or else report false.
func (l *Lease) Evictable(evict func() bool) {
	if l == nil || evict == nil {
		return
	}
	l.memory.mu.Lock()
	defer l.memory.mu.Unlock()
	l.evict = evict
	l.element = l.memory.evictable.PushBack(l)
}

// Bytes returns the lease's size.
func (l *Lease) Bytes() int64 {
	if l == nil {
		return 0
	}
	return l.bytes
}

// Resize changes the lease's size, and waits for room to grow. Any error is a refusal, after which
// the lease has either its old size or its new one.
func (l *Lease) Resize(ctx context.Context, bytes int64, stage Stage) error {
	if l == nil {
		return nil
	}
	t := TicketOf(ctx)
	if t != nil {
		l.usedBy(t.root.share)
	}
	if bytes <= l.bytes || t == nil {
		l.Set(bytes)
		return nil
	}
	w := &waiter{share: l.share, amount: bytes - l.bytes, admitted: stage == DuringCode, ticket: t.root}
	return l.memory.take(ctx, w, func() { l.grown(w.amount) })
}

// Grow adds to the lease, as [Lease.Resize] does.
func (l *Lease) Grow(ctx context.Context, more int64, stage Stage) error {
	return l.Resize(ctx, l.Bytes()+more, stage)
}

// TryGrow adds to the lease only if there is room now, and reports whether there was.
func (l *Lease) TryGrow(ctx context.Context, more int64) bool {
	t := TicketOf(ctx)
	if l == nil || t == nil {
		return true
	}
	l.memory.mu.Lock()
	taken := l.memory.tryTake(&waiter{share: l.share, amount: more, ticket: t.root})
	l.memory.mu.Unlock()
	if taken {
		l.grown(more)
	}
	return taken
}

// Set changes the lease's size without waiting. It is for shrinking, and for bytes that exist already.
// Let go of the bytes before shrinking, because a large change makes Go collect its garbage.
func (l *Lease) Set(bytes int64) {
	if l == nil || bytes == l.bytes {
		return
	}
	change := bytes - l.bytes
	if change < 0 && !l.mapped {
		l.memory.runtime.freed(-change)
	}
	l.memory.adjust(l.share, change)
	l.grown(change)
}

func (l *Lease) grown(change int64) {
	l.bytes += change
	if l.mapped {
		l.memory.runtime.mapped(change)
	}
}

// Release gives all the bytes back. The lease is no longer evictable.
func (l *Lease) Release() {
	if l == nil {
		return
	}
	l.Set(0)
	if l.element != nil {
		l.memory.mu.Lock()
		defer l.memory.mu.Unlock()
		l.memory.evictable.Remove(l.element)
		l.element = nil
	}
}

// usedBy moves the lease to a share, and makes it the last to be evicted.
func (l *Lease) usedBy(share Share) {
	if share == l.share && l.element == nil {
		return
	}
	m := l.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	if l.element != nil {
		m.evictable.MoveToBack(l.element)
	}
	if share != l.share {
		m.add(share, l.bytes)
		m.add(l.share, -l.bytes)
		l.share = share
		m.serve()
	}
}
