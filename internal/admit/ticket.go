package admit

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// quantum is how long code keeps its processor while others wait for one.
	quantum = 20 * time.Millisecond
	// maxPatience is how long a call that has begun may wait for the daemon's resources, in all.
	maxPatience = time.Minute
	// smallRequest is the most that a request can hold and still be assigned to a user who is at its limit.
	smallRequest = 128 << 10
)

// AnswerCopies is how many times a byte of an answer can be in memory at once: in the result, stored,
// encoded and compressed.
const AnswerCopies = 4

// A Ticket is one request's hold on the daemon: its memory, and its processor while it computes. It is
// safe for concurrent use. A nil Ticket, as in a program that embeds a provider, allows everything.
type Ticket struct {
	memory *Memory
	// root is the request's own ticket, which is this one unless it came from [Ticket.Branch].
	root  *Ticket
	share Share

	// leaseMu guards lease, which has what the request holds until it ends.
	leaseMu sync.Mutex
	lease   Lease

	// slotMu guards slot, which is set from [Ticket.Admit] until its release. So is admitted.
	slotMu   sync.Mutex
	slot     *Slot
	admitted atomic.Bool
	// begun is set once the code has, and waited is the time spent waiting since then.
	begun  atomic.Bool
	waited atomic.Int64
}

type ticketKey struct{}

// NewTicket returns a context that carries a new ticket. Call [Ticket.End] when the request is over.
func (m *Memory) NewTicket(ctx context.Context, share Share) (context.Context, *Ticket) {
	t := &Ticket{memory: m, share: share, lease: Lease{memory: m, share: share}}
	t.root = t
	return WithTicket(ctx, t), t
}

// WithTicket returns a context that carries a ticket, which may be nil.
func WithTicket(ctx context.Context, t *Ticket) context.Context {
	return context.WithValue(ctx, ticketKey{}, t)
}

// TicketOf returns the ticket that a context carries, or nil.
func TicketOf(ctx context.Context) *Ticket {
	t, _ := ctx.Value(ticketKey{}).(*Ticket)
	return t
}

// ShareOf returns the share of a context's request. Without a ticket that is the caller's own.
func ShareOf(ctx context.Context, caller string) Share {
	if t := TicketOf(ctx); t != nil {
		return t.root.share
	}
	return CallerShare(caller)
}

// Branch returns a ticket for work that goes on beside the code, such as an API call. It has no
// processor, and its memory is given back at its own End.
func (t *Ticket) Branch(ctx context.Context) (context.Context, *Ticket) {
	if t == nil {
		return ctx, nil
	}
	branch := &Ticket{memory: t.memory, root: t.root, lease: Lease{memory: t.memory, share: t.root.share}}
	return WithTicket(ctx, branch), branch
}

// Assign moves the request to its end user's share, once that is known. It must come before any work
// for the request begins. A large request is refused if the share has no room. Any error is a refusal.
func (t *Ticket) Assign(ctx context.Context, share Share) error {
	t.leaseMu.Lock()
	defer t.leaseMu.Unlock()
	if share == t.share || t.lease.bytes <= smallRequest {
		t.share = share
		t.lease.usedBy(share)
		return nil
	}
	w := &waiter{share: share, amount: t.lease.bytes, ticket: t, moving: true}
	return t.memory.take(ctx, w, func() {
		t.memory.adjust(t.share, -w.amount)
		t.share = share
		t.lease.share = share
	})
}

// Reserve adds to the memory that the context's request holds until it ends. Any error is a refusal.
func Reserve(ctx context.Context, bytes int64, stage Stage) error {
	t := TicketOf(ctx)
	if t == nil {
		return nil
	}
	t.leaseMu.Lock()
	defer t.leaseMu.Unlock()
	return t.lease.Grow(ctx, bytes, stage)
}

// TryReserve is like [Reserve], but never waits, and reports whether there was room.
func TryReserve(ctx context.Context, bytes int64) bool {
	t := TicketOf(ctx)
	if t == nil {
		return true
	}
	t.leaseMu.Lock()
	defer t.leaseMu.Unlock()
	return t.lease.TryGrow(ctx, bytes)
}

// Answering notes that the request is writing an answer that takes this many bytes. They exist
// already, so it never waits.
func (t *Ticket) Answering(bytes int64) {
	t.leaseMu.Lock()
	defer t.leaseMu.Unlock()
	t.lease.Set(max(bytes, t.lease.bytes))
	if !t.admitted.Load() {
		t.memory.resign(t, false) // A slow reader must not keep the reserve.
	}
}

// End gives back the ticket's memory.
func (t *Ticket) End() {
	if t == nil {
		return
	}
	t.leaseMu.Lock()
	defer t.leaseMu.Unlock()
	t.lease.Release()
	t.memory.resign(t, true)
}

// Admit waits for a processor. Call release when the call has ended. Any error is a refusal.
func (t *Ticket) Admit(ctx context.Context, processors *Gate) (release func(), err error) {
	slot, err := processors.Acquire(ctx, t.share)
	if err != nil {
		return nil, err
	}
	t.setSlot(slot)
	return func() {
		t.setSlot(nil)
		slot.Release()
		t.memory.resign(t, false)
	}, nil
}

func (t *Ticket) setSlot(slot *Slot) {
	t.slotMu.Lock()
	defer t.slotMu.Unlock()
	t.slot = slot
	t.admitted.Store(slot != nil)
}

// withSlot calls use with the request's slot, if it has one.
func (t *Ticket) withSlot(use func(*Slot)) {
	if t == nil {
		return
	}
	t.slotMu.Lock()
	defer t.slotMu.Unlock()
	if t.slot != nil {
		use(t.slot)
	}
}

// Pause gives up the processor, because the code has nothing to compute. It reports whether one was held.
func (t *Ticket) Pause() (held bool) {
	t.withSlot(func(slot *Slot) {
		held = slot.held
		slot.Release()
	})
	return held
}

// Resume waits to get the processor back, for at most [Ticket.Patience] and then grace more.
func (t *Ticket) Resume(ctx context.Context, grace time.Duration) (err error) {
	t.withSlot(func(slot *Slot) {
		defer t.addWait(time.Now())
		err = slot.Requeue(ctx, t.Patience()+grace)
	})
	return err
}

// TurnIsOver reports whether the code has had its processor for long enough. It should then call
// [Ticket.Resume], which lets those who wait go first.
func (t *Ticket) TurnIsOver(now time.Time) (over bool) {
	t.withSlot(func(slot *Slot) { over = now.Sub(slot.since) >= quantum })
	return over
}

// Overdraw takes the processor back at once. See [Slot.Overdraw].
func (t *Ticket) Overdraw() { t.withSlot((*Slot).Overdraw) }

// Idle calls wait without holding the processor, and then gets that back. Any error of its own is a refusal.
func (t *Ticket) Idle(ctx context.Context, wait func() error) error {
	if t == nil {
		return wait()
	}
	var aside *Slot
	t.withSlot(func(slot *Slot) {
		if slot.held && !t.begun.Load() {
			aside = slot
			aside.countAside(1)
		}
	})
	held := t.Pause()
	began := time.Now()
	err := wait()
	t.addWait(began)
	if aside != nil {
		defer aside.countAside(-1)
	}
	if err != nil || !held {
		return err
	}
	return t.Resume(ctx, maxPatience)
}

func (t *Ticket) addWait(began time.Time) { t.waited.Add(int64(time.Since(began))) }

// BeginCode starts the count of [Ticket.Waited].
func (t *Ticket) BeginCode() {
	if t != nil {
		t.begun.Store(true)
		t.waited.Store(0)
	}
}

// Waited is how long the code has waited for the daemon's resources, up to a minute. That time is
// not the code's own, so it should not count against its time limit.
func (t *Ticket) Waited() time.Duration {
	if t == nil {
		return 0
	}
	return min(time.Duration(t.waited.Load()), maxPatience)
}

// Patience is how much longer the code may wait for them.
func (t *Ticket) Patience() time.Duration { return maxPatience - t.Waited() }
