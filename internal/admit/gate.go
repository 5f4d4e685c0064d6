package admit

import (
	"context"
	"slices"
	"time"
)

// A Gate gives out a fixed number of slots. A quarter of them are kept for callers that hold none,
// and another quarter for end users that hold none, so that long calls never make a newcomer wait.
type Gate struct {
	queue
	slots int64
	// overdrafts are the slots that were taken although none was free, oldest first. See [Slot.Overdraw].
	overdrafts []*Slot
}

// NewGate returns a gate where each end user may have length calls waiting, each for at most wait.
// Refusals name a slot as what, such as "a processor".
func NewGate(what string, slots, length int, wait time.Duration) *Gate {
	g := &Gate{slots: int64(slots)}
	g.init(what, length, wait, g.hasSlotFor)
	return g
}

// NewCap returns a gate whose callers do not compete: each has slots of its own.
func NewCap(what string, slots, length int, wait time.Duration) *Gate {
	g := &Gate{slots: int64(slots)}
	g.init(what, length, wait, func(w *waiter) bool { return w.user.caller.held < g.slots })
	return g
}

func (g *Gate) hasSlotFor(w *waiter) bool {
	if !w.admitted && w.user.resuming > 0 {
		return false // A user finishes the calls that it has begun before it begins more.
	}
	if !w.admitted && w.user.aside >= g.length {
		return false
	}
	free := g.slots - (g.used - int64(len(g.overdrafts)))
	if w.user.caller.held > 0 {
		free -= g.slots / 4
	}
	if w.user.held > 0 && !w.share.isCaller() {
		free -= g.slots / 4
	}
	return free > 0
}

// Acquire waits for a slot. If it must wait, the request gives up its processor meanwhile. Any error
// is a capacity refusal.
func (g *Gate) Acquire(ctx context.Context, share Share) (*Slot, error) {
	slot := &Slot{gate: g, share: share}
	w := &waiter{share: share, amount: 1}
	g.mu.Lock()
	if g.tryTake(w) {
		g.mu.Unlock()
		slot.taken()
		return slot, nil
	}
	err := g.join(w)
	g.mu.Unlock()
	if err != nil {
		return nil, err
	}
	err = TicketOf(ctx).Idle(ctx, func() error {
		err := g.await(ctx, w, g.patience)
		if err == nil {
			slot.taken()
		}
		return err
	})
	if err != nil {
		slot.Release()
		return nil, err
	}
	return slot, nil
}

// A Slot is a call's place at a gate. It can be released and taken back any number of times. It is
// not safe for concurrent use.
type Slot struct {
	gate  *Gate
	share Share
	held  bool
	since time.Time
}

func (s *Slot) taken() {
	s.held = true
	s.since = time.Now()
}

// Release gives the slot up, if it is held.
func (s *Slot) Release() {
	if !s.held {
		return
	}
	g := s.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	s.giveBack()
	g.serve()
	g.coverOverdrafts()
}

func (s *Slot) giveBack() {
	g := s.gate
	g.overdrafts = slices.DeleteFunc(g.overdrafts, func(other *Slot) bool { return other == s })
	s.held = false
	g.add(s.share, -1)
}

// Requeue goes to the end of the queue, giving the slot up if it is held, and waits for at most
// patience to get it back. With no one else in the queue, it returns at once.
func (s *Slot) Requeue(ctx context.Context, patience time.Duration) error {
	g := s.gate
	w := &waiter{share: s.share, amount: 1, admitted: true}
	g.mu.Lock()
	alone := len(g.waiting) == 0
	if alone && (s.held || g.tryTake(w)) {
		g.mu.Unlock()
		s.taken()
		return nil
	}
	if s.held {
		s.giveBack()
	}
	_ = g.join(w) // A call that was admitted is never refused here.
	g.serve()
	g.mu.Unlock()
	err := g.await(ctx, w, patience)
	if err == nil {
		s.taken()
	}
	return err
}

// countAside changes the count of calls that have released their slots to wait for something else before
// their code begins. They take up places in the queue, or any number could be admitted, one after another.
func (s *Slot) countAside(change int) {
	g := s.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	user := g.account(s.share)
	user.aside += change
	user.waiting += change
	user.caller.waiting += change
	g.forgetIfIdle(user)
	g.serve()
}

// Overdraw takes the slot back at once, for code that cannot be made to wait. If none is free, the
// slot counts against its own end user and caller, but leaves no fewer for the others until one is.
func (s *Slot) Overdraw() {
	if s.held {
		return
	}
	g := s.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	g.takeOrOverdraw(s)
	s.taken()
}

func (g *Gate) takeOrOverdraw(s *Slot) {
	if !g.tryTake(&waiter{share: s.share, amount: 1, admitted: true}) {
		g.overdrafts = append(g.overdrafts, s)
		g.add(s.share, 1)
	}
}

// coverOverdrafts gives the slots that no waiter took to code that runs without one. Otherwise code that
// woke at a busy moment would go uncounted for as long as it computes.
func (g *Gate) coverOverdrafts() {
	overdrafts := g.overdrafts
	g.overdrafts = nil
	for _, s := range overdrafts {
		g.add(s.share, -1)
	}
	for _, s := range overdrafts {
		g.takeOrOverdraw(s)
	}
}
