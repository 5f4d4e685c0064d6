package sessions

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/dispatch"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// maxWaiting bounds the calls that queue for one session's turn.
const maxWaiting = 64

// A Session is one conversation's sandbox. It is safe for concurrent use: its calls
// run one at a time, in the order that they arrive.
type Session struct {
	// Sandbox runs calls in this session.
	sandbox.Sandbox

	manager *Manager
	id      string
	name    name
	usage   *usage

	// turn is held by whoever uses instance. A channel serves its waiters in order.
	turn     chan struct{}
	instance sandbox.Instance

	mu       sync.Mutex
	floor    sandbox.Isolation
	grants   []string
	records  []sandbox.Record
	calls    map[string]*call
	users    int
	lastUsed time.Time
	expiry   *time.Timer
	ended    bool
}

func newSession(m *Manager, name name, floor sandbox.Isolation) *Session {
	s := &Session{
		manager: m, id: dispatch.NewID(), name: name, usage: m.usage[name.owner], floor: floor,
		turn: make(chan struct{}, 1), calls: map[string]*call{}, lastUsed: time.Now(),
	}
	s.Runner = s
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expiry = time.AfterFunc(m.config.Expiry, func() {
		if m.remove(s, true) {
			s.release()
		}
	})
	return s
}

// ID returns the session's random ID. Keep it out of logs.
func (s *Session) ID() string { return s.id }

// MinimumIsolation returns the session's floor.
func (s *Session) MinimumIsolation() sandbox.Isolation {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.floor
}

// Head returns the newest record, or false while the chain is empty.
func (s *Session) Head() (sandbox.Record, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.records) == 0 {
		return sandbox.Record{}, false
	}
	return s.records[len(s.records)-1], true
}

func (s *Session) chain() record.Chain {
	if head, ok := s.Head(); ok {
		return record.After(head)
	}
	return record.NewChain(s.id)
}

// Records returns up to limit records, starting with the one after the given sequence.
func (s *Session) Records(_ context.Context, after uint64, limit int) ([]sandbox.Record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rest := s.records[min(after, uint64(len(s.records))):]
	return slices.Clone(rest[:min(max(limit, 0), len(rest))]), nil
}

// Close interrupts the session's calls, waits for them, and deletes it.
func (s *Session) Close(context.Context) error {
	s.manager.remove(s, false)
	s.release()
	return nil
}

func (s *Session) rejoin(floor sandbox.Isolation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.floor = max(s.floor, floor)
	s.lastUsed = time.Now()
}

// takeTurn waits until the instance is free. The session cannot expire until done.
func (s *Session) takeTurn(ctx context.Context) (done func(), err error) {
	s.mu.Lock()
	if s.users > maxWaiting {
		s.mu.Unlock()
		return nil, sandbox.Refuse(sandbox.ReasonCapacity, "this session already has %d calls waiting", maxWaiting)
	}
	s.users++
	s.mu.Unlock()
	leave := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.users--
		s.lastUsed = time.Now()
	}
	done = func() {
		<-s.turn
		leave()
	}

	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		leave()
		return nil, dispatch.GaveUp(ctx)
	}
	s.mu.Lock()
	ended := s.ended
	s.mu.Unlock()
	if ended {
		done()
		return nil, errNotFound
	}
	return done, nil
}

// end reports whether this call is the one that ended the session.
func (s *Session) end(onlyIfExpired bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return false
	}
	if onlyIfExpired {
		left := s.manager.config.Expiry
		if s.users == 0 {
			left -= time.Since(s.lastUsed)
		}
		if left > 0 {
			s.expiry.Reset(left)
			return false
		}
	}
	s.ended = true
	s.expiry.Stop()
	for _, c := range s.calls {
		c.interrupt(errNotFound)
	}
	return true
}

// release frees what an ended session holds, once its last call has returned.
func (s *Session) release() {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	s.dropInstance()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.calls {
		s.manager.answers.drop(c)
	}
	s.usage.records.Add(-int64(len(s.records)))
	s.records = nil
}

func (s *Session) dropInstance() {
	if s.instance != nil {
		_ = s.instance.Close() // There is no one to tell, and nothing to retry with.
		s.instance = nil
	}
}
