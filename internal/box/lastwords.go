package box

import "sync"

// LastWords keeps the start of a supervisor's standard error. It is safe for concurrent use.
type LastWords struct {
	mu   sync.Mutex
	text []byte
}

func (w *LastWords) Write(p []byte) (int, error) {
	const kept = 512
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text = append(w.text, p[:min(len(p), kept-len(w.text))]...)
	return len(p), nil
}

func (w *LastWords) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return string(w.text)
}
