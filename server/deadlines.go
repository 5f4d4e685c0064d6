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

// A deadlineWriter gives each write a deadline, so that a client that has stopped reading cannot hold an
// answer in memory. It also counts what is being written against its call.
type deadlineWriter struct {
	http.ResponseWriter
	call *call
}

func (w deadlineWriter) Write(p []byte) (written int, err error) {
	w.call.ticket.Answering(2 * int64(len(p))) // The message is still there, beside its encoding.
	if load := w.call.load; load != nil {
		load.unread.Add(int64(len(p)))
		defer load.unread.Add(-int64(len(p)))
	}
	for piece := range slices.Chunk(p, transferBytes) {
		_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(transferWait))
		n, err := w.ResponseWriter.Write(piece)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// Flush clears the deadline, so that none runs while a stream has nothing to send.
func (w deadlineWriter) Flush() {
	control := http.NewResponseController(w.ResponseWriter)
	_ = control.Flush() // The next write reports a failure.
	_ = control.SetWriteDeadline(time.Time{})
}

// withWriteDeadline bounds the time to write a whole response. [Server.ServeHTTP] bounds the time to read
// the request.
func withWriteDeadline(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferWait))
		next.ServeHTTP(w, r)
	})
}
