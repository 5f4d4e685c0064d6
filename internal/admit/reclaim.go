package admit

import "time"

// This file makes room for those who wait for memory: it puts idle sandboxes to sleep, and if that
// is not enough, it chooses a leader.

// reclaimEvery is how often it looks again, since a sandbox that was in use may have become idle.
const reclaimEvery = 20 * time.Millisecond

// startReclaiming needs mu.
func (m *Memory) startReclaiming() {
	if !m.reclaiming {
		m.reclaiming = true
		go m.reclaim()
		return
	}
	select {
	case m.arrived <- struct{}{}:
	default:
	}
}

// reclaim runs for as long as anyone waits.
func (m *Memory) reclaim() {
	for {
		m.evictIdle()
		m.mu.Lock()
		chosen := m.chooseLeader()
		m.reclaiming = len(m.waiting) > 0
		more := m.reclaiming
		m.mu.Unlock()
		if !more {
			return
		}
		if chosen {
			continue // Anyone's idle sandbox may now be in the leader's way.
		}
		select {
		case <-m.arrived:
		case <-time.After(reclaimEvery):
		}
	}
}

// evictIdle puts idle sandboxes to sleep, the least recently used first, while that helps a waiter.
func (m *Memory) evictIdle() {
	type sandbox struct {
		share Share
		evict func() bool
	}
	m.mu.Lock()
	all := make([]sandbox, 0, m.evictable.Len())
	for e := m.evictable.Front(); e != nil; e = e.Next() {
		lease := e.Value.(*Lease)
		all = append(all, sandbox{lease.share, lease.evict})
	}
	m.mu.Unlock()

	anyones, owners := m.wanted()
	for _, one := range all {
		if !anyones && len(owners) == 0 {
			return
		}
		if (anyones || owners[one.share]) && one.evict() {
			anyones, owners = m.wanted()
		}
	}
}

// wanted says whose memory would help the waiters. One that is at its user's limit gains nothing
// from another user's.
func (m *Memory) wanted() (anyones bool, owners map[Share]bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	owners = map[Share]bool{}
	for _, w := range m.waiting {
		if w.ticket == m.leader && !w.moving || !m.pastUserLimit(w) {
			return true, nil
		}
		owners[w.share] = true
	}
	return false, owners
}

// chooseLeader gives the reserve to a waiter, if it is free, and reports whether it did. It needs mu.
func (m *Memory) chooseLeader() bool {
	if m.leader != nil && !m.leaderFitsInPool() {
		return false
	}
	// Code that has begun comes first, because a call that has not can still be refused.
	i := m.first(func(w *waiter) bool { return w.admitted && !m.owes(w.share) })
	if i < 0 {
		i = m.first(m.mayLeadBeforeCode)
	}
	if i < 0 {
		return false
	}
	w := m.waiting[i]
	m.leader = w.ticket
	m.leaderShare = w.share
	m.leaderBase = w.user.held
	m.serve()
	return true
}

// leaderFitsInPool reports whether the leader can do without the reserve, as once others have ended.
func (m *Memory) leaderFitsInPool() bool {
	user := m.users[m.leaderShare]
	if user == nil {
		return true
	}
	return user.waiting == 0 && user.held <= m.userLimit() && m.used <= m.pool()-m.pool()/4
}

// mayLeadBeforeCode accepts a large call that has its session's turn. One that has not, such as an
// upload, could wait behind a call that needs the reserve, so it leads only if it can fit in no other way.
func (m *Memory) mayLeadBeforeCode(w *waiter) bool {
	hasTurn := w.ticket.admitted.Load()
	needsToLead := w.amount > m.userLimit() || hasTurn && m.holdsMuch(w.share, w.user.held+w.amount)
	return needsToLead && !w.moving && !m.owes(w.share)
}

// owes reports whether a share is still past its limit from an earlier leader, whose answer has not been
// read. If it could lead again, it could take all the memory, one answer at a time.
func (m *Memory) owes(share Share) bool {
	for _, owing := range m.owing {
		if owing == share {
			return true
		}
	}
	return false
}

// resign frees the reserve, if this request has it. ended says that the request holds nothing any more.
func (m *Memory) resign(t *Ticket, ended bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.leader == t {
		m.leader = nil
		if user := m.users[m.leaderShare]; user != nil && user.held > m.userLimit() {
			m.owing[t] = m.leaderShare
		}
	}
	if ended {
		delete(m.owing, t)
	}
}
