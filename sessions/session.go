package sessions

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/checkpoint"
	"github.com/plimsoll-sandbox/plimsoll/record"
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
	s.Runner = s
	return s
}

// ID returns the session's random ID. Keep it out of logs.
func (s *Session) ID() string { return s.opened.ID }

// Info describes the session as it was when this handle was made. [Manager.Get] makes a new one.
func (s *Session) Info() sandbox.SessionInfo {
	info := s.opened
	info.Grants = slices.Clone(info.Grants)
	info.Attributes = maps.Clone(info.Attributes)
	return info
}

// HasSnapshot reports whether the session's variables are stored, and not only its files. That
// is so if its provider has snapshots, and no other provider made its last call. With checkpoints, it is so if
// the latest is current, and a fork would get all of it.
func (s *Session) HasSnapshot() bool {
	m := s.manager
	if s.provider != "" && s.provider != m.dispatcher.Description.Provider {
		return false
	}
	if m.checkpoints == nil {
		return m.traits.savesVariables
	}
	mark, _ := m.storedMark(m.closing, s.ID())
	return m.canCopy(mark)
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

// Fork makes an independent copy under a key, which may be empty, once the calls ahead of it
// are done. The copy has the files, and [Session.HasSnapshot] says whether it has the variables. It has
// the same floor, grants, end user and attributes, and its first record names this session's latest.
func (s *Session) Fork(ctx context.Context, key string) (fork *Session, err error) {
	if err := checkName("key", key); err != nil {
		return nil, err
	}
	m := s.manager
	err = s.inTurn(ctx, func(t *turn) error {
		// In a copy, what the cell waits for could be approved a second time.
		if pauseOf(t.row) != nil {
			return sandbox.Refuse(sandbox.ReasonRequest, "%w, so the session cannot be forked: resume or cancel it first", sandbox.ErrPaused)
		}
		if err := t.awaitHandover(ctx); err != nil {
			return err
		}
		release, err := t.admit(ctx)
		if err != nil {
			return err
		}
		defer release()
		if err := m.touch(ctx, t.row); err != nil {
			return m.refusal(ctx, err)
		}
		// A box that has ended has no variables to copy.
		if err := t.storeVariables(ctx); err != nil && !errors.Is(err, sandbox.ErrSandboxGone) {
			return m.checkpointRefusal(ctx, err)
		}
		memory := admit.NewLease(ctx)
		defer memory.Release()
		parts, _, err := m.loadParts(ctx, t.row, memory, admit.BeforeCode)
		if err != nil {
			return err
		}
		if parts[checkpoint.PartMark] == nil {
			delete(parts, checkpoint.PartDelta)
		}
		// The copy holds chunks that are there already. Only a file of format 1 has to be cut first.
		parts, err = t.upgradeFiles(ctx, parts)
		if err != nil {
			return m.refusal(ctx, err)
		}
		row := newRow(s.owner, key)
		row.Family = cmp.Or(t.row.Family, t.id)
		row.User = t.row.User
		row.Attributes = t.row.Attributes
		row.MinimumIsolation = t.row.MinimumIsolation
		row.Grants = t.row.Grants
		row.Provider = t.row.Provider
		copied := manifest{}
		copied.apply(row, parts)
		row.Origin = sandbox.Origin{
			SessionSHA256: record.NewChain(s.ID()).SessionSHA256,
			Sequence:      t.row.Sequence,
			SHA256:        t.row.LatestSHA256,
		}
		err = m.store.Create(ctx, row, copied.toStore(parts), m.quotas)
		if errors.Is(err, store.ErrKeyInUse) {
			return sandbox.Refuse(sandbox.ReasonRequest, "there is already a session with the fork's key")
		}
		if err != nil {
			return m.refusal(ctx, t.unlessChanged(ctx, err))
		}
		fork = m.handle(row)
		return nil
	})
	return fork, err
}
