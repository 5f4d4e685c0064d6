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
	// chunkBytes bounds one chunk, to keep messages small.
	chunkBytes = 64 << 10
	// chunkOverhead is what each chunk counts for beyond its data, so that many tiny ones fill the buffer
	// too.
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
	deliver func(sandbox.Chunk)
	// work tells the pump that the queue has chunks, and room tells a writer that one has been taken.
	work, room chan struct{}
	// drained is closed when the pump has ended.
	drained chan struct{}

	// writing keeps one write's chunks together, and guards the next three fields. Take it before mu.
	writing sync.Mutex
	// waited is how long the code has waited for the reader in all.
	waited time.Duration
	// cut is set once the reader has fallen too far behind. No chunk is queued after that.
	cut bool
	// sums hash what has been queued of stdout and of stderr.
	sums [2]hash.Hash

	// mu guards the queue and its size.
	mu       sync.Mutex
	queue    []sandbox.Chunk
	buffered int
}

// NewLiveOutput starts a goroutine that passes chunks to deliver, until [LiveOutput.Drain] is called. It
// returns nil if deliver is nil.
func NewLiveOutput(deliver func(sandbox.Chunk)) *LiveOutput {
	if deliver == nil {
		return nil
	}
	o := &LiveOutput{
		deliver: deliver,
		work:    make(chan struct{}, 1),
		room:    make(chan struct{}, 1),
		drained: make(chan struct{}),
		sums:    [2]hash.Hash{sha256.New(), sha256.New()},
	}
	go o.pump()
	return o
}

// Drain waits until the reader has taken everything. Nothing may be written after it.
func (o *LiveOutput) Drain() {
	if o != nil {
		close(o.work)
		<-o.drained
	}
}

// pump delivers the queued chunks, in order.
func (o *LiveOutput) pump() {
	defer close(o.drained)
	for range o.work {
		for chunk, ok := o.pop(); ok; chunk, ok = o.pop() {
			signal(o.room)
			o.deliver(chunk)
		}
	}
}

// offer queues output for the reader. If the buffer is full it waits briefly, and then gives up on the
// reader for good.
func (o *LiveOutput) offer(stream sandbox.Stream, p []byte) {
	if o == nil {
		return
	}
	o.writing.Lock()
	defer o.writing.Unlock()
	for piece := range slices.Chunk(p, chunkBytes) {
		for !o.cut && !o.push(stream, piece) {
			o.cut = !o.awaitRoom()
		}
		if o.cut {
			return
		}
		o.sums[stream-sandbox.Stdout].Write(piece)
		signal(o.work)
	}
}

// awaitRoom waits for the reader to take a chunk, and reports whether the reader is still worth waiting
// for.
func (o *LiveOutput) awaitRoom() bool {
	start := time.Now()
	select {
	case <-o.room:
		o.waited += time.Since(start)
		return o.waited < slowWait
	case <-time.After(stallWait):
		return false
	}
}

// push queues a copy of p, as part of the last chunk if it fits there. It reports false if the buffer is
// full.
func (o *LiveOutput) push(stream sandbox.Stream, p []byte) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.buffered >= bufferBytes {
		return false
	}
	o.buffered += len(p)
	last := len(o.queue) - 1
	if last >= 0 && o.queue[last].Stream == stream && len(o.queue[last].Data)+len(p) <= chunkBytes {
		o.queue[last].Data = append(o.queue[last].Data, p...)
		return true
	}
	o.buffered += chunkOverhead
	o.queue = append(o.queue, sandbox.Chunk{Stream: stream, Data: slices.Clone(p)})
	return true
}

func (o *LiveOutput) pop() (chunk sandbox.Chunk, ok bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.queue) == 0 {
		return chunk, false
	}
	chunk = o.queue[0]
	o.queue[0] = sandbox.Chunk{} // The queue's array must not keep the data alive.
	o.queue = o.queue[1:]
	o.buffered -= len(chunk.Data) + chunkOverhead
	return chunk, true
}

// streamed is nil unless the chunks stopped early.
func (o *LiveOutput) streamed() *sandbox.Streamed {
	if o == nil || !o.cut {
		return nil
	}
	return &sandbox.Streamed{StdoutSHA256: hexSum(o.sums[0]), StderrSHA256: hexSum(o.sums[1])}
}

// signal wakes whoever waits on c, and never blocks.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
