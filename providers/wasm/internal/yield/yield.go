// Package yield lets busy guests give way to the network.
//
// Go polls the network only when it has nothing to run, or else every 10 to 20 ms. Guests
// that call [runtime.Gosched] stay runnable, so enough of them delay every request by that
// much. Here they wait in a queue instead, and only a poll of the network wakes the first.
package yield

import (
	"runtime"
	"sync/atomic"
	"time"
)

// longestWait keeps a flood of other work from starving the end of the queue.
const longestWait = 10 * time.Millisecond

// A Queue is where the busy guests of one provider wait when they yield. It is safe for concurrent
// use.
type Queue struct {
	guests atomic.Int64
	// front holds the pipe while no guest is waiting on it. It is nil if there is no pipe.
	front chan *pollPipe
}

// NewQueue returns a queue that must be closed.
func NewQueue() *Queue {
	q := &Queue{}
	if pipe := newPollPipe(); pipe != nil {
		q.front = make(chan *pollPipe, 1)
		q.front <- pipe
	}
	return q
}

// Enter counts a guest as running.
func (q *Queue) Enter() { q.guests.Add(1) }

// Leave undoes Enter.
func (q *Queue) Leave() { q.guests.Add(-1) }

// Yield gives other goroutines a turn.
func (q *Queue) Yield() {
	// A processor that no guest holds polls the network by itself.
	if q.front == nil || q.guests.Load() < int64(runtime.GOMAXPROCS(0)) {
		runtime.Gosched()
		return
	}
	select {
	case pipe := <-q.front:
		if pipe.awaitPoll() != nil {
			runtime.Gosched()
		}
		q.front <- pipe
	case <-time.After(longestWait):
	}
}

// Close closes the pipe. After that, Yield does no more than [runtime.Gosched].
func (q *Queue) Close() {
	if q.front != nil {
		pipe := <-q.front
		pipe.close()
		q.front <- pipe
	}
}
