package sessions

import (
	"time"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// live is what this process holds of a session. All of it can be dropped between calls.
type live struct {
	manager *Manager
	id      string

	// turn is held by whoever uses the next three fields. A channel serves its waiters in order.
	turn     chan struct{}
	instance sandbox.Instance
	// version is that of the stored state which instance is equal to.
	version  int64
	manifest manifest

	// The manager's lock guards the rest.
	users, waiting int
	resident       bool // Whether there is an instance.
	idle           *time.Timer
	left           time.Time
	// running has the calls that are queued or running, by request ID.
	running map[string]*call
	stopped error
}

// use keeps a session in the manager's map until done.
func (m *Manager) use(id string) (l *live, done func(), err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closing.Err() != nil {
		return nil, nil, errClosing
	}
	if l = m.awake[id]; l == nil {
		l = &live{manager: m, id: id, turn: make(chan struct{}, 1), running: map[string]*call{}}
		m.awake[id] = l
	}
	l.users++
	return l, l.leave, nil
}

func (l *live) leave() {
	m := l.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	if l.users--; l.users > 0 {
		return
	}
	if !l.resident {
		if delete(m.awake, l.id); l.idle != nil {
			l.idle.Stop()
		}
		return
	}
	l.left = time.Now()
	wait := m.config.ReleaseAfter
	if m.traits.sleeps {
		wait = m.config.SleepAfter
	}
	if l.idle == nil {
		l.idle = time.AfterFunc(wait, l.rest)
	} else {
		l.idle.Reset(wait)
	}
}

// rest drops the sandbox of a session that nobody is using. Its state is stored already.
func (l *live) rest() {
	m := l.manager
	m.mu.Lock()
	if l.users > 0 || !l.resident || l.stopped != nil {
		m.mu.Unlock()
		return
	}
	l.users++
	l.turn <- struct{}{} // With no users, it is free.
	m.mu.Unlock()
	l.dropInstance(false)
	<-l.turn
	l.leave()
}

// makeRoom puts the session that has been idle longest to sleep, and reports whether there was one.
func (m *Manager) makeRoom() bool {
	var oldest *live
	m.mu.Lock()
	for _, l := range m.awake {
		if l.users == 0 && l.resident && l.stopped == nil && (oldest == nil || l.left.Before(oldest.left)) {
			oldest = l
		}
	}
	m.mu.Unlock()
	if oldest != nil {
		oldest.rest()
	}
	return oldest != nil
}

func (m *Manager) busy(id string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.awake[id] != nil && m.awake[id].users > 0
}

// stop interrupts the calls, refuses any more, and reports whether there was a sandbox to drop.
func (l *live) stop(cause error, keepBox bool) (dropped bool) {
	m := l.manager
	m.mu.Lock()
	if m.awake[l.id] != l {
		m.mu.Unlock()
		return false
	}
	l.users++
	l.stopped = cause
	for _, c := range l.running {
		c.cancel(cause)
	}
	m.mu.Unlock()
	defer l.leave()
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	dropped = l.instance != nil
	l.dropInstance(keepBox)
	return dropped
}

func (l *live) setInstance(instance sandbox.Instance) {
	l.manager.mu.Lock()
	defer l.manager.mu.Unlock()
	l.instance, l.resident = instance, instance != nil
}

// dropInstance ignores errors: there is no one to tell, and nothing to retry with.
func (l *live) dropInstance(keepBox bool) {
	switch {
	case l.instance == nil:
		return
	case keepBox:
		_ = l.instance.Detach()
	default:
		_ = l.instance.Close()
	}
	l.setInstance(nil)
}
