package server

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/admit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	// A request whose body reaches smallBody holds one of the slots for large requests until its call
	// ends.
	smallBody = 256 << 10
	// The streaming protocols put a flag byte and a length before a message.
	envelopeBytes  = 5
	flagCompressed = 1
)

// A bodyReader reads and unzips each request before Connect sees it. That bounds the memory that requests
// take together, and lets every failure to read one be a refusal.
type bodyReader struct {
	// limit is the size of the largest request that could be within the provider's limits.
	limit  int
	limits sandbox.Limits
	large  *admit.Gate
}

func newBodyReader(limits sandbox.Limits, config *Config) *bodyReader {
	// JSON may spell a byte of source as six, and three bytes of a file as four.
	const perFile, slack = 2 << 10, 64 << 10
	limit := 6*limits.SourceBytes + limits.FileBytes*4/3 + int64(limits.Files)*perFile + slack
	return &bodyReader{
		limit:  int(limit),
		limits: limits,
		large:  admit.NewGate("large requests", 2*config.ConcurrentRuns, config.QueueLength, config.QueueWait),
	}
}

// buffer replaces r's body with one uncompressed message in memory. Unless it refuses, call release when
// the request has been answered.
func (b *bodyReader) buffer(w http.ResponseWriter, r *http.Request, caller string) (release func(), err error) {
	if r.ContentLength > int64(b.limit) {
		return nil, b.tooLarge()
	}
	read := &bodyRead{
		bodyReader: b,
		ctx:        r.Context(),
		caller:     caller,
		control:    http.NewResponseController(w),
		release:    func() {},
	}
	body, err := read.readAll(r.Body, r.ContentLength)
	if err == nil {
		_ = read.control.SetReadDeadline(time.Time{}) // The call itself may take much longer than its upload.
		body, err = read.decompress(body, r.Header)
	}
	if err != nil {
		read.release()
		return nil, err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	r.ContentLength = int64(len(body))
	return read.release, nil
}

func (b *bodyReader) tooLarge() error {
	return sandbox.Refuse(sandbox.ReasonRequest, "the request is too large: the source limit is %s and the file size limit is %s",
		size.Format(b.limits.SourceBytes), size.Format(b.limits.FileBytes))
}

// A bodyRead is the reading of one request.
type bodyRead struct {
	*bodyReader
	ctx     context.Context
	caller  string
	control *http.ResponseController
	hasSlot bool
	release func()
}

// readAll reads to the end in steps, each with a deadline of its own. Before it goes past smallBody, it
// waits for a slot.
func (r *bodyRead) readAll(from io.Reader, sizeHint int64) ([]byte, error) {
	body := bytes.NewBuffer(make([]byte, 0, min(max(sizeHint, 0), smallBody)+bytes.MinRead))
	for step := int64(smallBody); ; step = transferBytes {
		_ = r.control.SetReadDeadline(time.Now().Add(transferWait))
		_, err := io.CopyN(body, from, step)
		switch {
		case body.Len() > r.limit:
			return nil, r.tooLarge()
		case errors.Is(err, io.EOF):
			return body.Bytes(), nil
		case err != nil:
			return nil, unreadable(err)
		case !r.hasSlot:
			_ = r.control.SetReadDeadline(time.Time{})
			release, err := r.large.Acquire(r.ctx, r.caller)
			if err != nil {
				return nil, err
			}
			r.hasSlot = true
			r.release = release
		}
	}
}

// decompress returns the body without compression, and removes the header that named it. Connect's unary
// calls compress the whole body. The streaming protocols compress the message inside its envelope, and
// each has its own header.
func (r *bodyRead) decompress(body []byte, header http.Header) ([]byte, error) {
	contentType := strings.ToLower(header.Get("Content-Type"))
	encodingHeader := "Content-Encoding"
	switch {
	case strings.HasPrefix(contentType, "application/grpc"):
		encodingHeader = "Grpc-Encoding"
	case strings.HasPrefix(contentType, "application/connect+"):
		encodingHeader = "Connect-Content-Encoding"
	}
	encoding := header.Get(encodingHeader)
	header.Del(encodingHeader)
	if encoding != "" && encoding != "identity" && encoding != "gzip" {
		return nil, sandbox.Refuse(sandbox.ReasonUnsupported, "the compression %.40q is unknown: use gzip or none", encoding)
	}
	if encodingHeader == "Content-Encoding" {
		if encoding == "gzip" {
			return r.unzip(body)
		}
		return body, nil
	}

	if len(body) < envelopeBytes || int64(binary.BigEndian.Uint32(body[1:])) != int64(len(body)-envelopeBytes) {
		return nil, unreadable(errors.New("it is not exactly one message"))
	}
	if body[0] == 0 {
		return body, nil
	}
	if body[0] != flagCompressed || encoding != "gzip" {
		return nil, unreadable(errors.New("its flags are unknown"))
	}
	message, err := r.unzip(body[envelopeBytes:])
	envelope := binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message)))
	return append(envelope, message...), err
}

// unzip goes through readAll, so that a small body which expands meets the same limits as a large one.
func (r *bodyRead) unzip(zipped []byte) ([]byte, error) {
	unzipper, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil {
		return nil, unreadable(err)
	}
	defer func() { _ = r.control.SetReadDeadline(time.Time{}) }()
	return r.readAll(unzipper, 0)
}

func unreadable(err error) error {
	return sandbox.Refuse(sandbox.ReasonRequest, "the request's body could not be read: %w", err)
}
