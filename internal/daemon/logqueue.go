package daemon

import (
	"bytes"
	"io"
	"sync"
	"time"
)

const (
	logQueueBytes = 8 << 20
	logFlushTime  = 2 * time.Second
)

// A logQueue buffers the log, so that if whatever reads it stalls, the calls that write to it do not. Lines
// that do not fit are dropped whole, and counted.
type logQueue struct {
	to io.Writer
	// onDrop is told how many lines were dropped. It is called once there is room again, so it may log.
	onDrop func(lines int)
	// wake tells the writing goroutine that something is queued.
	wake chan struct{}
	// writing is held while the queue is drained, which keeps the batches in order. Write never takes it.
	writing sync.Mutex

	mu      sync.Mutex
	queued  bytes.Buffer
	dropped int
}

func newLogQueue(to io.Writer, onDrop func(lines int)) *logQueue {
	q := &logQueue{to: to, onDrop: onDrop, wake: make(chan struct{}, 1)}
	go func() {
		for range q.wake {
			q.drain()
		}
	}()
	return q
}

// Write queues one line, and never waits for the log's reader.
func (q *logQueue) Write(line []byte) (int, error) {
	q.mu.Lock()
	if q.queued.Len()+len(line) > logQueueBytes {
		q.dropped++
	} else {
		q.queued.Write(line)
	}
	q.mu.Unlock()
	select {
	case q.wake <- struct{}{}:
	default:
	}
	return len(line), nil
}

// drain writes until the queue is empty.
func (q *logQueue) drain() {
	q.writing.Lock()
	defer q.writing.Unlock()
	for {
		q.mu.Lock()
		batch := q.queued.Bytes()
		dropped := q.dropped
		q.queued = bytes.Buffer{}
		q.dropped = 0
		q.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		if dropped > 0 {
			q.onDrop(dropped)
		}
		_, _ = q.to.Write(batch) // There is nowhere to report a failure.
	}
}

// flush writes what is queued before the process exits, but gives up after logFlushTime.
func (q *logQueue) flush() {
	done := make(chan struct{})
	go func() {
		defer close(done)
		q.drain()
	}()
	select {
	case <-done:
	case <-time.After(logFlushTime):
	}
}
