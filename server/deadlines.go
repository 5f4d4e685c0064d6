package server

import (
	"net/http"
	"slices"
	"time"
)

const (
	// A peer has transferWait to move each transferBytes, in either direction.
	transferWait  = 30 * time.Second
	transferBytes = 1 << 20
)

// patient gives each write a deadline, so that a reader that has stalled cannot hold
// an answer in memory. No deadline runs while a stream has nothing to say.
type patient struct {
	http.ResponseWriter
	load *load
}

func (w patient) Write(p []byte) (written int, err error) {
	w.load.unread.Add(int64(len(p)))
	defer w.load.unread.Add(-int64(len(p)))
	for piece := range slices.Chunk(p, transferBytes) {
		_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(transferWait))
		n, err := w.ResponseWriter.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (w patient) Flush() {
	control := http.NewResponseController(w.ResponseWriter)
	_ = control.Flush() // The next write reports a failure.
	_ = control.SetWriteDeadline(time.Time{})
}

// briefly bounds a whole exchange, whose reading [Server.ServeHTTP] has bounded.
func briefly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferWait))
		next.ServeHTTP(w, r)
	})
}
