package dispatch

import (
	"crypto/sha256"
	"hash"
	"slices"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	// relayBytes is how far a reader may fall behind before the code waits for it.
	relayBytes = 4 << 20
	// chunkBytes keeps messages small, and chunkOverhead makes tiny ones count.
	chunkBytes    = 64 << 10
	chunkOverhead = 64
	// The code waits relayPatience for a reader that has stalled, and relayBudget in
	// all for one that is merely slow. After either, the chunks stop.
	relayPatience = 50 * time.Millisecond
	relayBudget   = time.Second
)

// A Relay carries live output to a reader from a bounded buffer, so that a slow
// reader cannot hold a sandbox. What it delivers is always the beginning of each
// stream, with no holes. A nil Relay delivers nothing.
type Relay struct {
	deliver    func(sandbox.Chunk)
	work, room chan struct{}
	drained    chan struct{}

	writing sync.Mutex // Keeps one write's chunks together.
	waited  time.Duration
	cut     bool
	sums    [2]hash.Hash

	mu       sync.Mutex
	queue    []sandbox.Chunk
	buffered int
}

// NewRelay returns nil if deliver is nil. Otherwise [Relay.Drain] must be called.
func NewRelay(deliver func(sandbox.Chunk)) *Relay {
	if deliver == nil {
		return nil
	}
	r := &Relay{
		deliver: deliver,
		work:    make(chan struct{}, 1),
		room:    make(chan struct{}, 1),
		drained: make(chan struct{}),
		sums:    [2]hash.Hash{sha256.New(), sha256.New()},
	}
	go r.pump()
	return r
}

// Drain waits until the reader has taken everything. Nothing may be written after it.
func (r *Relay) Drain() {
	if r != nil {
		close(r.work)
		<-r.drained
	}
}

func (r *Relay) pump() {
	defer close(r.drained)
	for range r.work {
		for chunk, ok := r.pop(); ok; chunk, ok = r.pop() {
			signal(r.room)
			r.deliver(chunk)
		}
	}
}

func (r *Relay) offer(stream sandbox.Stream, p []byte) {
	if r == nil {
		return
	}
	r.writing.Lock()
	defer r.writing.Unlock()
	for piece := range slices.Chunk(p, chunkBytes) {
		for !r.cut && !r.push(stream, piece) {
			r.cut = !r.awaitRoom()
		}
		if r.cut {
			return
		}
		r.sums[stream-sandbox.Stdout].Write(piece)
		signal(r.work)
	}
}

func (r *Relay) awaitRoom() bool {
	start := time.Now()
	select {
	case <-r.room:
		r.waited += time.Since(start)
		return r.waited < relayBudget
	case <-time.After(relayPatience):
		return false
	}
}

func (r *Relay) push(stream sandbox.Stream, p []byte) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.buffered >= relayBytes {
		return false
	}
	r.buffered += len(p)
	if n := len(r.queue) - 1; n >= 0 && r.queue[n].Stream == stream && len(r.queue[n].Data)+len(p) <= chunkBytes {
		r.queue[n].Data = append(r.queue[n].Data, p...)
		return true
	}
	r.buffered += chunkOverhead
	r.queue = append(r.queue, sandbox.Chunk{Stream: stream, Data: slices.Clone(p)})
	return true
}

func (r *Relay) pop() (chunk sandbox.Chunk, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.queue) == 0 {
		return chunk, false
	}
	chunk, r.queue[0] = r.queue[0], sandbox.Chunk{}
	r.queue = r.queue[1:]
	r.buffered -= len(chunk.Data) + chunkOverhead
	return chunk, true
}

// streamed is nil unless the chunks stopped early.
func (r *Relay) streamed() *sandbox.Streamed {
	if r == nil || !r.cut {
		return nil
	}
	return &sandbox.Streamed{StdoutSHA256: hexSum(r.sums[0]), StderrSHA256: hexSum(r.sums[1])}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
