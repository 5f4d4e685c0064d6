package sessions

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A Session is a handle on one conversation's sandbox, and holds nothing itself. It is safe
// for concurrent use: a session's calls run one at a time, in the order that they arrive.
type Session struct {
	// Sandbox runs calls in this session.
	sandbox.Sandbox

	manager *Manager
	owner   string
	// opened and provider are from the row as it was when this handle was made.
	opened   sandbox.SessionInfo
	provider string
	// lacksVariables is set for a fork of a state whose variables could not be brought back.
	lacksVariables bool
}

// handle returns a new [Session] for a row.
func (m *Manager) handle(row *store.Session) *Session {
	s := &Session{
		manager:  m,
		owner:    row.Owner,
		opened:   row.SessionInfo,
		provider: row.Provider,
	}
	if pause := pauseOf(row); pause != nil {
		s.opened.Pause = &pause.PauseInfo
	}
	s.opened.EarlierStates = m.describeStates(row)
	s.Runner = s
	return s
}

// ID returns the session's random ID. Keep it out of logs.
func (s *Session) ID() string { return s.opened.ID }

// Info describes the session as it was when this handle was made. [Manager.Get] makes a new one.
func (s *Session) Info() sandbox.SessionInfo {
	info := s.opened
	info.Grants = slices.Clone(info.Grants)
	info.EarlierStates = slices.Clone(info.EarlierStates)
	info.Attributes = maps.Clone(info.Attributes)
	return info
}

// HasSnapshot reports whether the session's variables are stored, and not only its files. That
// is so if its provider has snapshots, and no other provider made its last call. With checkpoints, it is so if
// the latest is current, and a fork would get all of it.
func (s *Session) HasSnapshot() bool {
	m := s.manager
	if s.lacksVariables || m.isOtherProvider(s.provider) {
		return false
	}
	stored, _ := m.hasStoredVariables(m.closing, s.ID())
	return stored
}

// hasStoredVariables reports whether a copy of a session's stored state would have all its variables, if this
// provider stored it.
func (m *Manager) hasStoredVariables(ctx context.Context, id string) (bool, error) {
	if m.checkpoints == nil {
		return m.traits.savesVariables, nil
	}
	mark, err := m.storedMark(ctx, id)
	return m.canCopy(mark), err
}

// Close interrupts the session's calls, waits for them, and deletes its code, output and state for good.
// Closing a session that has already ended is not an error.
func (s *Session) Close(ctx context.Context) error {
	if err := s.manager.delete(ctx, s.ID(), time.Time{}); !errors.Is(err, sandbox.ErrSessionNotFound) {
		return err
	}
	return nil
}

// Sleep takes the session out of memory now, and the next call wakes it. Nothing is lost, except that
// without a Store a box that has no checkpoints is closed, and its variables go with it. If a checkpoint
// cannot be stored, Sleep fails and the box stays.
func (s *Session) Sleep(ctx context.Context) error {
	m := s.manager
	return s.inTurn(ctx, func(t *turn) error {
		if _, ok := t.checkpointer(); !ok {
			t.dropInstance(m.config.Store != nil)
			return nil
		}
		if err := t.checkpoint(ctx); err != nil && !errors.Is(err, sandbox.ErrSandboxGone) {
			return m.checkpointRefusal(ctx, err)
		}
		t.releaseBox(ctx)
		return nil
	})
}
