package box

import (
	"cmp"
	"context"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file shares MaxBoxes. A box that is in a call holds a slot of the pool's gate, which is fair
// between end users. An idle box holds none, and is destroyed when another sandbox needs its place.

const (
	// boxWait is how long a call may wait for a box. It is long, since a burst of new sessions is served
	// only as fast as boxes start.
	boxWait = 2 * time.Minute
	// nextStepWait is how long a box stays busy between two steps of one call, should the second never come.
	nextStepWait = 5 * time.Second
)

// occupancy is what the pool knows of an instance.
type occupancy struct {
	// counted and leaving say whether the instance is in the pool's counts of those names.
	counted, leaving bool
	// displaced is set once another instance has taken this one's place.
	displaced bool
	// leavesImage is set from then until the image that its box left, if any, is gone from the disk.
	leavesImage bool
	// share is whose call used the box last.
	share admit.Share
	// slot is held while the box is busy. Otherwise it is nil, and has been since idleSince.
	slot      *admit.Slot
	idleSince time.Time
	// expiry, if set, will end the busy time.
	expiry *time.Timer
}

var errPoolClosed = sandbox.Refuse(sandbox.ReasonEnvironment, "the provider is closed")

// admit counts a new instance against MaxBoxes, as a busy one. It waits until there is a place for it.
func (p *Pool) admit(ctx context.Context, in *instance) (err error) {
	in.share = admit.ShareOf(ctx, in.Owner)
	in.slot, err = p.busy.Acquire(ctx, in.share)
	if err != nil {
		return err
	}
	patience := time.NewTimer(boxWait)
	defer patience.Stop()
	for {
		placed, displaced, changed := p.findPlace(in)
		switch {
		case displaced != nil:
			displaced.evict()
			go displaced.storeImage()
			return nil
		case placed:
			return nil
		case p.ctx.Err() != nil:
			err = errPoolClosed
		default:
			// With a slot in hand, the wait is only for a box that is on its way out, or for a checkpoint.
			err = awaitChange(ctx, changed, patience.C)
		}
		if err != nil {
			in.slot.Release()
			return err
		}
	}
}

func awaitChange(ctx context.Context, changed <-chan struct{}, giveUp <-chan time.Time) error {
	select {
	case <-changed:
		return nil
	case <-giveUp:
		return admit.Busy("no box could make room")
	case <-ctx.Done():
		return check.Canceled(ctx)
	}
}

// findPlace gives an instance a free place, or else that of an idle box, which the caller must then
// evict. If there is neither, it returns a channel that is closed when there may be.
func (p *Pool) findPlace(in *instance) (placed bool, displaced *instance, changed <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return false, nil, nil
	}
	if p.counted >= p.config.MaxBoxes {
		// No session should lose its variables for a place that is about to be free.
		if p.leaving == 0 {
			displaced = p.nextToGo(in.share)
		}
		if displaced == nil {
			return false, nil, p.changed
		}
		displaced.counted = false
		displaced.displaced = true
		if displaced.needsImage() {
			displaced.leavesImage = true
			p.leftImages++
		}
		p.counted--
	}
	in.counted = true
	p.counted++
	p.open[in] = true
	p.work.Add(1)
	return true, displaced, nil
}

// nextToGo returns the idle box that should make room for a newcomer, or nil if none is idle. That is the
// one that has been idle longest, of the caller that holds most. But an end user who holds over a
// quarter of the boxes goes first, so that one user's many sessions cannot push out everyone else's.
func (p *Pool) nextToGo(newcomer admit.Share) (chosen *instance) {
	callers := map[string]int{newcomer.Caller: 1}
	users := map[admit.Share]int{newcomer: 1}
	for in := range p.open {
		if in.counted {
			callers[in.share.Caller]++
			users[in.share]++
		}
	}
	fairShare := max(p.config.MaxBoxes/4, 1)
	goesBefore := func(a, b *instance) bool {
		return cmp.Or(
			cmp.Compare(callers[b.share.Caller], callers[a.share.Caller]),
			cmp.Compare(max(users[b.share], fairShare), max(users[a.share], fairShare)),
			a.idleSince.Compare(b.idleSince),
		) < 0
	}
	for in := range p.open {
		// The images that wait for the store are bounded, so that they cannot fill the disk.
		mayGo := !in.needsImage() || p.leftImages < p.config.MaxBoxes
		if in.counted && in.slot == nil && mayGo && (chosen == nil || goesBefore(in, chosen)) {
			chosen = in
		}
	}
	return chosen
}

// evict destroys the box of an instance that has lost its place. The session's next call finds it gone,
// and starts another from what is stored.
func (in *instance) evict() {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.evicted {
		in.leaveImage()
	}
	if in.conn != nil {
		in.destroyBox()
		in.evicted = true
		in.handle = handle{}
	}
}

// storeImage has an evicted instance's session store the image that its box left. A session that is busy does so
// by itself.
func (in *instance) storeImage() {
	if in.checkpoints != nil && in.Sleep != nil {
		in.Sleep()
	}
}

// imageGone notes that an instance has no image on the disk. If that is because it has been stored, the box may now
// be evicted.
func (p *Pool) imageGone(in *instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if in.leavesImage {
		in.leavesImage = false
		p.leftImages--
	}
	p.announceChange()
}

// announceChange needs the pool's lock.
func (p *Pool) announceChange() {
	close(p.changed)
	p.changed = make(chan struct{})
}

// occupy makes the box busy, and waits for a slot if it must. Until then the box may still be evicted.
// Any error is a refusal.
func (in *instance) occupy(ctx context.Context) error {
	p := in.pool
	p.mu.Lock()
	in.stopExpiry()
	// A box that has ended needs no slot to say so.
	needsSlot := in.slot == nil && in.counted && !in.leaving
	displaced := in.displaced
	p.mu.Unlock()
	if needsSlot {
		share := admit.ShareOf(ctx, in.Owner)
		slot, err := p.busy.Acquire(ctx, share)
		if err != nil {
			return err
		}
		p.mu.Lock()
		in.slot = slot
		in.share = share
		displaced = in.displaced
		p.mu.Unlock()
	}
	if displaced {
		in.evict() // The box must be gone before the session looks for it again.
		in.vacate()
		return errGone
	}
	return nil
}

// vacate makes a session's box idle. A fresh run's stays busy until it is closed.
func (in *instance) vacate() {
	if in.Session {
		in.pool.mu.Lock()
		defer in.pool.mu.Unlock()
		in.releaseSlot()
	}
}

// vacateSoon is for the end of a step that another should follow. The box stays busy until then.
func (in *instance) vacateSoon() {
	if !in.Session {
		return
	}
	in.pool.mu.Lock()
	defer in.pool.mu.Unlock()
	var expiry *time.Timer
	expiry = time.AfterFunc(nextStepWait, func() {
		in.pool.mu.Lock()
		defer in.pool.mu.Unlock()
		if in.expiry == expiry {
			in.releaseSlot()
		}
	})
	in.expiry = expiry
}

// stopExpiry needs the pool's lock.
func (in *instance) stopExpiry() {
	if in.expiry != nil {
		in.expiry.Stop()
		in.expiry = nil
	}
}

// releaseSlot needs the pool's lock.
func (in *instance) releaseSlot() {
	in.stopExpiry()
	if in.slot != nil {
		in.slot.Release()
		in.slot = nil
		in.idleSince = time.Now()
	}
	in.pool.announceChange()
}

// markLeaving notes that an instance's box is being destroyed.
func (p *Pool) markLeaving(in *instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if in.counted {
		in.leaving = true
		p.leaving++
	}
	in.releaseSlot()
}

// uncount stops counting an instance against MaxBoxes. It may be called more than once.
func (p *Pool) uncount(in *instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if in.counted {
		p.counted--
	}
	if in.leaving {
		p.leaving--
	}
	in.counted = false
	in.leaving = false
	in.releaseSlot()
}

// forget must be called once for each admitted instance, when its box is gone or detached.
func (p *Pool) forget(in *instance) {
	p.uncount(in)
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, in)
	p.work.Done()
}
