package protocol

import (
	"bufio"
	"encoding/binary"
	"io"
	"sync"
)

// A SocketReader reads the requests that guest code writes to the broker's socket. Each is
// a big-endian uint32 ID of the guest's choosing, a uint32 length, and the message.
type SocketReader struct {
	from     Reader
	maxBytes int64
}

// NewSocketReader returns a reader of messages that have at most maxBytes.
func NewSocketReader(from io.Reader, maxBytes int64) *SocketReader {
	return &SocketReader{from: Reader{from: bufio.NewReader(from)}, maxBytes: maxBytes}
}

// Read calls reserve before it takes memory for the message. After any error the stream is useless.
func (r *SocketReader) Read(reserve func(bytes int64) error) (id uint32, message []byte, _ error) {
	number, err := r.from.number()
	if err != nil {
		return 0, nil, err
	}
	length, err := r.from.length(r.maxBytes)
	if err == nil {
		err = reserve(length)
	}
	if err == nil {
		message, err = r.from.content(length)
	}
	return uint32(number), message, err
}

// A SocketWriter writes what a [SocketReader] reads. It is safe for concurrent use.
type SocketWriter struct {
	mu sync.Mutex
	to *bufio.Writer
}

// NewSocketWriter returns a writer that sends a small message in one write.
func NewSocketWriter(to io.Writer) *SocketWriter { return &SocketWriter{to: bufio.NewWriter(to)} }

func (w *SocketWriter) Write(id uint32, message []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, _ = w.to.Write(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(w.to.AvailableBuffer(), id), uint32(len(message))))
	_, _ = w.to.Write(message) // Flush reports the first failure.
	return w.to.Flush()
}
