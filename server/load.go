package server

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
)

const (
	// requestBytes is the memory that an open request takes, apart from its body and its answer.
	requestBytes = 64 << 10
	// spareRequests is how many requests an end user may have open beyond those that run or queue.
	spareRequests = 1024
	// maxPageRequests is how many one session's tokens may have open in all.
	maxPageRequests = 16
	// maxUnread is how many bytes of answers an end user may leave unread before its requests are refused.
	maxUnread = 128 << 20
)

// load is what one share has in flight.
type load struct {
	// requests is guarded by the lock of [loads].
	requests int
	// unread is the size of the answers that are being written.
	unread atomic.Int64
}

// loads has the load of each share that has a request open.
type loads struct {
	mu      sync.Mutex
	byShare map[admit.Share]*load
}

// enter counts a call in a share until leave is called. It refuses if the share has too much in flight.
func (l *loads) enter(c *call, share admit.Share, most int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	own := l.byShare[share]
	if own == nil {
		own = &load{}
		l.byShare[share] = own
	}
	if c.lowersLoad {
		most *= 2 // Whoever is at the limit must still be able to stop a call.
	}
	switch {
	case own.requests >= most:
		return admit.Busy("this end user or page already has %d requests open", most)
	case own.unread.Load() > maxUnread && !c.lowersLoad:
		return admit.Busy("this end user or page has too many answers that it has not read")
	}
	own.requests++
	c.share = share
	c.load = own
	return nil
}

// leave undoes enter, if that succeeded.
func (l *loads) leave(c *call) {
	if c.load == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	c.load.requests--
	if c.load.requests == 0 {
		delete(l.byShare, c.share)
	}
}

// assign counts a call against its end user, which is known only once its body has been read. A page's
// call was counted against the page before that.
func (s *Server) assign(ctx context.Context, c *call, share admit.Share) error {
	if c.sessionToken != nil {
		return nil
	}
	if err := s.loads.enter(c, share, s.config.ConcurrentRuns+s.config.QueueLength+spareRequests); err != nil {
		return err
	}
	return c.ticket.Assign(ctx, share)
}
