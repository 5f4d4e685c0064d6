package server

import (
	"sync/atomic"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	// spareRequests is how many requests a caller may have open beyond those that run or queue.
	spareRequests = 1024
	// maxUnread is how many bytes of answers a caller may leave unread before its requests are refused.
	maxUnread = 128 << 20
)

// load is what one caller has in flight, outside the slots that it runs in.
type load struct {
	requests atomic.Int64
	// unread is the size of the answers that are being written.
	unread atomic.Int64
}

func (s *Server) loadOf(caller string) *load {
	l, ok := s.loads.Load(caller)
	if !ok {
		l, _ = s.loads.LoadOrStore(caller, new(load))
	}
	return l.(*load)
}

// checkLoad refuses a request whose caller already has too much in flight.
func (s *Server) checkLoad(l *load) error {
	if most := s.config.ConcurrentRuns + s.config.QueueLength + spareRequests; l.requests.Load() > int64(most) {
		return sandbox.Refuse(sandbox.ReasonCapacity, "this caller already has %d requests open", most)
	}
	if l.unread.Load() > maxUnread {
		return sandbox.Refuse(sandbox.ReasonCapacity, "this caller has too many answers that it has not read")
	}
	return nil
}
