package conformance

import (
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/record"
)

// Starting a box takes a hundred times as long as most cell cases, so those that allow it share a
// session. Each still gets a new one on wasm, and in the restarts of [RunDurable] if it has several cells.

// A sharedSession is open from the first case that joins it until one fails, or the suite ends.
type sharedSession struct {
	current *conversation
}

// shareSessions lets the cases that run under t share a session, unless the provider's sandboxes are cheap.
func (s *stage) shareSessions(t *testing.T) {
	if s.desc.Snapshots {
		return
	}
	s.shared = &sharedSession{}
	t.Cleanup(s.shared.close)
}

func (s *subject) joinShared() *conversation {
	if s.shared.current == nil {
		session := must(s.keeper.open(s.Context()))
		s.shared.current = &conversation{session: session, chain: record.NewChain(session.ID())}
	}
	s.shared.current.subject = s
	s.Cleanup(func() {
		// What a failed case has left must not fail the next.
		if s.Failed() {
			s.shared.close()
		}
	})
	return s.shared.current
}

func (s *sharedSession) close() {
	if s.current != nil {
		s.current.close()
		s.current = nil
	}
}
