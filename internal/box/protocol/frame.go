// Package protocol is the protocol between a host and the supervisor in a box, over one
// byte stream. The host asks, one thing at a time, and only an interrupt and the answers
// to a call's API requests come out of turn.
//
// A frame is a big-endian uint32 count of parts, and then each part after its uint32
// length. The first part is a [Message] as JSON, and the rest are its Blobs.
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

// A Reader trusts nothing that it reads.
type Reader struct {
	from *bufio.Reader
	// MaxBytes and MaxBlobs bound one frame.
	MaxBytes int64
	MaxBlobs int
}

const (
	// A header is short, because a few bytes of JSON can decode into a large struct.
	maxHeader = 64 << 10
	firstRead = 64 << 10
)

var errTooLarge = errors.New("a frame is past its limit")

// NewReader returns a reader that takes only a message with no blobs, until its limits are set.
func NewReader(from io.Reader) *Reader {
	return &Reader{from: bufio.NewReaderSize(from, firstRead), MaxBytes: firstRead}
}

// Read returns io.EOF only between frames. After any error the stream is useless.
func (r *Reader) Read() (*Message, error) {
	parts, err := r.number()
	if err != nil {
		return nil, err
	}
	if parts == 0 || parts-1 > int64(r.MaxBlobs) {
		return nil, errTooLarge
	}
	header, err := r.part(min(r.MaxBytes, maxHeader))
	if err != nil {
		return nil, err
	}
	m := &Message{}
	if err := json.Unmarshal(header, m); err != nil {
		return nil, fmt.Errorf("a frame's header is damaged: %w", err)
	}
	for left := r.MaxBytes - int64(len(header)); int64(len(m.Blobs)) < parts-1; {
		blob, err := r.part(left)
		if err != nil {
			return nil, err
		}
		m.Blobs, left = append(m.Blobs, blob), left-int64(len(blob))
	}
	return m, nil
}

func (r *Reader) number() (int64, error) {
	var b [4]byte
	_, err := io.ReadFull(r.from, b[:])
	return int64(binary.BigEndian.Uint32(b[:])), err
}

func (r *Reader) part(limit int64) ([]byte, error) {
	length, err := r.length(limit)
	if err != nil {
		return nil, err
	}
	return r.content(length)
}

func (r *Reader) length(limit int64) (int64, error) {
	length, err := r.number()
	if err == nil && length > limit {
		return 0, errTooLarge
	}
	return length, unexpected(err)
}

// content takes memory only as the bytes really arrive.
func (r *Reader) content(length int64) (_ []byte, err error) {
	data := make([]byte, 0, min(length, firstRead))
	for err == nil && int64(len(data)) < length {
		have := len(data)
		data = append(data, make([]byte, min(length-int64(have), int64(max(have, firstRead))))...)
		_, err = io.ReadFull(r.from, data[have:])
	}
	return data, unexpected(err)
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// A Writer is safe for concurrent use.
type Writer struct {
	mu sync.Mutex
	to *bufio.Writer
}

// NewWriter returns a writer that sends a small frame in one write.
func NewWriter(to io.Writer) *Writer { return &Writer{to: bufio.NewWriterSize(to, firstRead)} }

// Reset moves to another stream, and forgets any failure of the last.
func (w *Writer) Reset(to io.Writer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.to.Reset(to)
}

func (w *Writer) Write(m *Message) error {
	header, err := json.Marshal(m)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	number := func(n int) { _, _ = w.to.Write(binary.BigEndian.AppendUint32(w.to.AvailableBuffer(), uint32(n))) }
	number(1 + len(m.Blobs))
	for _, part := range append([][]byte{header}, m.Blobs...) {
		number(len(part))
		_, _ = w.to.Write(part) // Flush reports the first failure.
	}
	return w.to.Flush()
}
