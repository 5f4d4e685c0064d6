// Package protocol defines the messages between a host and the supervisor in a box, which share one
// byte stream. The host sends one request at a time. While that runs, it sends only interrupts and the
// answers to the call's API requests.
//
// A frame is a big-endian uint32 count of segments, and then each segment after its uint32 length. The
// first segment is the header, a [Message] as JSON, and the others are its Blobs.
//
// Go's field names are the JSON names. A host may meet an older image, so renaming a field breaks the
// protocol.
package protocol

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
)

// A Reader reads frames from a stream that may be hostile.
type Reader struct {
	from *bufio.Reader
	// MaxBytes and MaxBlobs bound one frame.
	MaxBytes int64
	MaxBlobs int
}

const (
	// maxHeader is small, because a few bytes of JSON can decode into a large struct.
	maxHeader = 64 << 10
	// firstRead is the size of the buffers, and the most memory that a segment gets before its bytes
	// arrive.
	firstRead = 64 << 10
)

var errTooLarge = errors.New("a frame is past its limit")

// NewReader returns a reader that accepts only messages with no blobs, until [Reader.Bound] sets its
// limits.
func NewReader(from io.Reader) *Reader {
	return &Reader{from: bufio.NewReaderSize(from, firstRead), MaxBytes: firstRead}
}

// Read returns the next frame. It returns io.EOF only between frames. After any error the stream cannot
// be used.
func (r *Reader) Read() (*Message, error) {
	segments, err := r.readUint32()
	if err != nil {
		return nil, err
	}
	if segments == 0 || segments-1 > int64(r.MaxBlobs) {
		return nil, errTooLarge
	}
	header, err := r.segment(min(r.MaxBytes, maxHeader))
	if err != nil {
		return nil, err
	}
	m := &Message{}
	if err := json.Unmarshal(header, m); err != nil {
		return nil, fmt.Errorf("a frame's header is damaged: %w", err)
	}
	left := r.MaxBytes - int64(len(header))
	for int64(len(m.Blobs)) < segments-1 {
		blob, err := r.segment(left)
		if err != nil {
			return nil, err
		}
		m.Blobs = append(m.Blobs, blob)
		left -= int64(len(blob))
	}
	return m, nil
}

func (r *Reader) readUint32() (int64, error) {
	var b [4]byte
	_, err := io.ReadFull(r.from, b[:])
	return int64(binary.BigEndian.Uint32(b[:])), err
}

func (r *Reader) segment(limit int64) ([]byte, error) {
	length, err := r.length(limit)
	if err != nil {
		return nil, err
	}
	return r.content(length)
}

func (r *Reader) length(limit int64) (int64, error) {
	length, err := r.readUint32()
	if err == nil && length > limit {
		return 0, errTooLarge
	}
	return length, unexpected(err)
}

// content reads length bytes. It doubles its buffer as they arrive, so a false length cannot reserve
// much memory.
func (r *Reader) content(length int64) (_ []byte, err error) {
	data := make([]byte, 0, min(length, firstRead))
	for err == nil && int64(len(data)) < length {
		have := len(data)
		more := min(length-int64(have), int64(max(have, firstRead)))
		data = append(data, make([]byte, more)...)
		_, err = io.ReadFull(r.from, data[have:])
	}
	return data, unexpected(err)
}

// unexpected converts io.EOF for a read in the middle of a frame.
func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// A Writer writes frames. It is safe for concurrent use.
type Writer struct {
	mu sync.Mutex
	to *bufio.Writer
}

// NewWriter returns a writer that sends a small frame in one write.
func NewWriter(to io.Writer) *Writer { return &Writer{to: bufio.NewWriterSize(to, firstRead)} }

// Reset switches to another stream, and forgets any failure of the previous one.
func (w *Writer) Reset(to io.Writer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.to.Reset(to)
}

// Write sends one frame, and flushes it.
func (w *Writer) Write(m *Message) error {
	header, err := json.Marshal(m)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	writeUint32 := func(n int) {
		_, _ = w.to.Write(binary.BigEndian.AppendUint32(w.to.AvailableBuffer(), uint32(n)))
	}
	writeUint32(1 + len(m.Blobs))
	for _, segment := range append([][]byte{header}, m.Blobs...) {
		writeUint32(len(segment))
		_, _ = w.to.Write(segment) // Flush reports the first failure.
	}
	return w.to.Flush()
}
