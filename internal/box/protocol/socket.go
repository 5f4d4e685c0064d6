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

// Read returns the next message. It calls reserve before it allocates the message, so that the caller
// can wait for memory or refuse. After any error the stream cannot be used.
func (r *SocketReader) Read(reserve func(bytes int64) error) (id uint32, message []byte, _ error) {
	number, err := r.from.readUint32()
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
	prefix := binary.BigEndian.AppendUint32(w.to.AvailableBuffer(), id)
	prefix = binary.BigEndian.AppendUint32(prefix, uint32(len(message)))
	_, _ = w.to.Write(prefix)
	_, _ = w.to.Write(message) // Flush reports the first failure.
	return w.to.Flush()
}
