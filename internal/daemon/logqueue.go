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

// A logQueue keeps a log's reader that has stalled from stalling every call. What does not fit
// is dropped in whole lines, and counted.
type logQueue struct {
	to io.Writer
	// onDrop is called once there is room again.
	onDrop func(lines int)
	wake   chan struct{}
	// writing keeps the batches in order.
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

// Write takes one line, and never waits.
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

func (q *logQueue) drain() {
	q.writing.Lock()
	defer q.writing.Unlock()
	for {
		q.mu.Lock()
		batch, dropped := q.queued.Bytes(), q.dropped
		q.queued, q.dropped = bytes.Buffer{}, 0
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

// flush waits a little for what is queued.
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
