// Package yield lets busy guests give way to the network.
//
// Go polls the network only when it has nothing to run, or else every 10 to 20 ms. Guests
// that call [runtime.Gosched] stay runnable, so enough of them delay every request by that
// much. Here they wait in line instead, and only a poll of the network wakes the first.
package yield

import (
	"runtime"
	"sync/atomic"
	"time"
)

// longestWait keeps a flood of other work from starving the end of the line.
const longestWait = 10 * time.Millisecond

// A Line is shared by the guests of a provider.
type Line struct {
	guests atomic.Int64
	// front holds the bell while no one waits at it. It is nil where there is none.
	front chan *bell
}

// NewLine returns a line that must be closed.
func NewLine() *Line {
	l := &Line{}
	if b := newBell(); b != nil {
		l.front = make(chan *bell, 1)
		l.front <- b
	}
	return l
}

// Enter counts a guest as running.
func (l *Line) Enter() { l.guests.Add(1) }

// Leave undoes Enter.
func (l *Line) Leave() { l.guests.Add(-1) }

// Yield gives other goroutines a turn.
func (l *Line) Yield() {
	// A processor that no guest holds polls the network by itself.
	if l.front == nil || l.guests.Load() < int64(runtime.GOMAXPROCS(0)) {
		runtime.Gosched()
		return
	}
	select {
	case b := <-l.front:
		if b.awaitPoll() != nil {
			runtime.Gosched()
		}
		l.front <- b
	case <-time.After(longestWait):
	}
}

// Close leaves a line that yields as [runtime.Gosched] does.
func (l *Line) Close() {
	if l.front != nil {
		b := <-l.front
		b.close()
		l.front <- b
	}
}
