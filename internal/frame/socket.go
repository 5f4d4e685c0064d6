package frame

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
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

// WriteSocket writes a message in the form that a [SocketReader] reads.
func WriteSocket(to io.Writer, id uint32, message []byte) error {
	head := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, id), uint32(len(message)))
	_, err := (&net.Buffers{head, message}).WriteTo(to)
	return err
}
