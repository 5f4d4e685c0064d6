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
	// A body past smallBody needs a slot for as long as its call lasts.
	smallBody = 256 << 10
	// The streaming protocols put a flag byte and a length before a message.
	envelopeBytes  = 5
	flagCompressed = 1
)

// bodyReader reads and unzips a request before Connect sees it. That bounds the memory
// that requests take together, and lets every failure say that nothing ran.
type bodyReader struct {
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

// buffer replaces r's body with one plain message in memory.
func (b *bodyReader) buffer(w http.ResponseWriter, r *http.Request, caller string) (release func(), err error) {
	if r.ContentLength > int64(b.limit) {
		return nil, b.tooLarge()
	}
	read := &bodyRead{bodyReader: b, ctx: r.Context(), caller: caller, control: http.NewResponseController(w), release: func() {}}
	body, err := read.all(r.Body, r.ContentLength)
	if err == nil {
		_ = read.control.SetReadDeadline(time.Time{})
		body, err = read.plain(body, r.Header)
	}
	if err != nil {
		read.release()
		return nil, err
	}
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return read.release, nil
}

func (b *bodyReader) tooLarge() error {
	return sandbox.Refuse(sandbox.ReasonRequest, "the request is too large: the source limit is %s and the file size limit is %s",
		size.Format(b.limits.SourceBytes), size.Format(b.limits.FileBytes))
}

type bodyRead struct {
	*bodyReader
	ctx     context.Context
	caller  string
	control *http.ResponseController
	hasSlot bool
	release func()
}

func (r *bodyRead) all(from io.Reader, sizeHint int64) ([]byte, error) {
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
			r.hasSlot, r.release = true, release
		}
	}
}

func (r *bodyRead) plain(body []byte, header http.Header) ([]byte, error) {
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
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...), err
}

func (r *bodyRead) unzip(zipped []byte) ([]byte, error) {
	unzipper, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil {
		return nil, unreadable(err)
	}
	defer func() { _ = r.control.SetReadDeadline(time.Time{}) }()
	return r.all(unzipper, 0)
}

func unreadable(err error) error {
	return sandbox.Refuse(sandbox.ReasonRequest, "the request's body could not be read: %w", err)
}
