package conformance

import (
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/record"
)

// Starting a box takes a hundred times as long as most cell cases, so those that allow it share a
// session. Each still gets a new one on wasm, and in the restarts of [RunDurable] if it has several cells.

// A sharedSession is open from the first case that joins it until one fails, or the suite ends.
type sharedSession struct {
	current *verifiedSession
}

// shareSessions lets the cases that run under t share a session, unless the provider's sandboxes are cheap.
func (s *environment) shareSessions(t *testing.T) {
	if s.desc.Snapshots {
		return
	}
	s.shared = &sharedSession{}
	t.Cleanup(s.shared.close)
}

// joinShared returns the shared session, which it opens if need be. From now on the session reports its
// failures to s.
func (s *subject) joinShared() *verifiedSession {
	if s.shared.current == nil {
		session := must(s.source.open(s.Context()))
		s.shared.current = &verifiedSession{session: session, chain: record.NewChain(session.ID())}
	}
	s.shared.current.subject = s
	s.Cleanup(func() {
		// A failed case may have left the session in a state that would fail the next.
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
