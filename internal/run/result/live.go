package result

import (
	"crypto/sha256"
	"hash"
	"slices"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	// bufferBytes is how far a reader may fall behind before the code waits for it.
	bufferBytes = 4 << 20
	// chunkBytes keeps messages small, and chunkOverhead makes tiny ones count.
	chunkBytes    = 64 << 10
	chunkOverhead = 64
	// The code waits stallWait for a reader that has stalled, and slowWait in
	// all for one that is merely slow. After either, the chunks stop.
	stallWait = 50 * time.Millisecond
	slowWait  = time.Second
)

// A LiveOutput carries live output to a reader from a bounded buffer, so that a slow
// reader cannot hold a sandbox. What it delivers is always the beginning of each
// stream, with no holes. A nil LiveOutput delivers nothing.
type LiveOutput struct {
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

// NewLiveOutput returns nil if deliver is nil. Otherwise [LiveOutput.Drain] must be called.
func NewLiveOutput(deliver func(sandbox.Chunk)) *LiveOutput {
	if deliver == nil {
		return nil
	}
	r := &LiveOutput{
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
func (r *LiveOutput) Drain() {
	if r != nil {
		close(r.work)
		<-r.drained
	}
}

func (r *LiveOutput) pump() {
	defer close(r.drained)
	for range r.work {
		for chunk, ok := r.pop(); ok; chunk, ok = r.pop() {
			signal(r.room)
			r.deliver(chunk)
		}
	}
}

func (r *LiveOutput) offer(stream sandbox.Stream, p []byte) {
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

func (r *LiveOutput) awaitRoom() bool {
	start := time.Now()
	select {
	case <-r.room:
		r.waited += time.Since(start)
		return r.waited < slowWait
	case <-time.After(stallWait):
		return false
	}
}

func (r *LiveOutput) push(stream sandbox.Stream, p []byte) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.buffered >= bufferBytes {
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

func (r *LiveOutput) pop() (chunk sandbox.Chunk, ok bool) {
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
func (r *LiveOutput) streamed() *sandbox.Streamed {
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
