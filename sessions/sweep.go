package sessions

import (
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/wait"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
)

// This file ends what has been idle for too long: whole sessions, their boxes, and unfinished uploads.

// sweepBatch is how many sessions are read at once.
const sweepBatch = 1000

// sweep runs until the manager closes.
func (m *Manager) sweep() {
	interval := min(m.config.Expiry/4, m.config.UploadExpiry/4, time.Minute)
	if m.traits.sharesBoxes {
		interval = min(interval, max(m.config.ReleaseAfter/4, time.Second))
	}
	// Finding idle boxes reads every session, so it ends once those of earlier daemons must all be gone. The
	// hour is for the daemons that outlast this one's start in a rolling update.
	boxesUntil := time.Now().Add(m.config.ReleaseAfter).Add(time.Hour)
	for {
		err := m.deleteExpired()
		if err == nil && m.traits.sharesBoxes && time.Now().Before(boxesUntil) {
			err = m.releaseIdleBoxes()
		}
		if err == nil {
			err = m.store.Collect(m.closing, false)
		}
		if err != nil {
			_ = m.refusal(m.closing, err) // This logs the failure.
		}
		if !wait.For(m.closing, interval) {
			return
		}
	}
}

// inBatches calls end on each row that find returns, and goes on while end succeeds for most of a full batch.
func (m *Manager) inBatches(find func() ([]*store.Session, error), end func(*store.Session) bool) error {
	for {
		rows, err := find()
		ended := 0
		for _, row := range rows {
			if m.closing.Err() == nil && end(row) {
				ended++
			}
		}
		if ended <= sweepBatch/2 {
			return err
		}
	}
}

func (m *Manager) deleteExpired() error {
	before := time.Now().Add(-m.config.Expiry)
	return m.inBatches(
		func() ([]*store.Session, error) { return m.store.Unused(m.closing, before, sweepBatch) },
		func(row *store.Session) bool { return !m.busy(row.ID) && m.delete(m.closing, row.ID, before) == nil },
	)
}

// releaseIdleBoxes ends the idle boxes that no daemon holds. Each would end by itself, but only after the
// ReleaseAfter of the daemon that left it, which may have been far longer.
func (m *Manager) releaseIdleBoxes() error {
	before := time.Now().Add(-m.config.ReleaseAfter)
	provider := m.dispatcher.Description.Provider
	return m.inBatches(
		func() ([]*store.Session, error) { return m.store.IdleBoxes(m.closing, provider, before, sweepBatch) },
		m.releaseBox,
	)
}

// releaseBox takes a session's box out of its row, and destroys it. It leaves alone a session that is in
// memory, which has a timer of its own.
func (m *Manager) releaseBox(row *store.Session) bool {
	m.mu.Lock()
	inMemory := m.active[row.ID] != nil
	m.mu.Unlock()
	if inMemory {
		return false
	}
	// The store's fence makes this fail if a call has come meanwhile, and makes a later call take a new box.
	released := *row
	released.Box = ""
	if m.store.Commit(m.closing, store.Change{Session: &released}) != nil {
		return false
	}
	m.discardBox(m.closing, row)
	return true
}
