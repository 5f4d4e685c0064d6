package run

import (
	"context"
	"io"
	"sync"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
)

const (
	// outputStep is how much output is paid for at once. The first step comes with the request.
	outputStep = 8 << 10
	// outputCopies adds the buffers for a stream's tail and for live output to those of any answer.
	outputCopies = admit.AnswerCopies + 2
)

// outputMemory draws what a call keeps of its output from the daemon's budget.
type outputMemory struct {
	ctx context.Context
	// limit is the most that is kept of both streams.
	limit int64

	mu                sync.Mutex
	written, reserved int64
}

func (m *outputMemory) add(bytes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.written = min(m.written+int64(bytes), m.limit)
	if m.written > m.reserved+outputStep {
		// If no room comes, the output is kept all the same: it is bounded, and the code has already run.
		_ = admit.Reserve(m.ctx, outputCopies*(m.written-m.reserved), admit.DuringCode)
		m.reserved = m.written
	}
}

type countedWriter struct {
	io.Writer
	memory *outputMemory
}

func (w countedWriter) Write(p []byte) (int, error) {
	w.memory.add(len(p))
	return w.Writer.Write(p)
}
