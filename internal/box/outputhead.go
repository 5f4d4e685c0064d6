package box

import "sync"

// An OutputHead keeps the first 512 bytes of a stream, and drops what follows. Providers use it for a
// supervisor's standard error. It is safe for concurrent use.
type OutputHead struct {
	mu   sync.Mutex
	text []byte
}

func (w *OutputHead) Write(p []byte) (int, error) {
	const kept = 512
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text = append(w.text, p[:min(len(p), kept-len(w.text))]...)
	return len(p), nil
}

func (w *OutputHead) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return string(w.text)
}
