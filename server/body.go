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

	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv/strict"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	// bodyCopies is how many times a body's bytes can be in memory at once: as they came, decoded, and stored.
	bodyCopies = 3
	// firstBuffer is the room that a body of unknown length starts with.
	firstBuffer = 4 << 10
	// maxDiscard is the longest body that is read to its end only so that its refusal arrives.
	maxDiscard = 512 << 20
	// The streaming protocols put a flag byte and a length before a message.
	envelopeBytes  = 5
	flagCompressed = 1
)

// A requestBody is one uncompressed message.
type requestBody struct {
	message   []byte
	isJSON    bool
	maxFields int
}

func (b requestBody) decode(msg proto.Message) error {
	if b.isJSON {
		return strict.JSON(b.message, msg, b.maxFields)
	}
	return strict.Binary(b.message, msg, b.maxFields)
}

// A bodyReader reads and unzips each request before Connect sees it. That counts the memory that requests
// take, and lets every failure to read one be a refusal.
type bodyReader struct {
	// limit is the size of the largest request that could be within the provider's limits, and maxFields
	// the most fields that one could have.
	limit, maxFields int
	limits           sandbox.Limits
}

func newBodyReader(limits sandbox.Limits) *bodyReader {
	// JSON may spell a byte of source as six, and three bytes of a file as four.
	const perFile, slack = 2 << 10, 64 << 10
	limit := 6*limits.SourceBytes + limits.FileBytes*4/3 + int64(limits.Files)*perFile + slack
	// The request with the most fields has the most files, and the largest trial or the most answers or tools.
	const (
		fieldsPerFile = 6
		otherFields   = 4096 + max(check.MaxScenarios*(1+3*check.MaxParameters), 3*check.MaxAnswers, check.MaxTools)
	)
	return &bodyReader{limit: int(limit), maxFields: fieldsPerFile*limits.Files + otherFields, limits: limits}
}

// read returns the request's message, and leaves an empty one in its place. Any error is a refusal.
func (b *bodyReader) read(ctx context.Context, w http.ResponseWriter, r *http.Request) (requestBody, error) {
	if r.ContentLength > int64(b.limit) {
		return requestBody{}, b.tooLarge()
	}
	read := &bodyRead{bodyReader: b, ctx: ctx, control: http.NewResponseController(w)}
	body, err := read.readAll(r.Body, r.ContentLength)
	if err != nil {
		return requestBody{}, err
	}
	contentType := strings.ToLower(r.Header.Get("Content-Type"))
	message, enveloped, err := read.unwrap(body, contentType, r.Header)
	if err != nil {
		return requestBody{}, err
	}
	var empty []byte
	if enveloped {
		empty = make([]byte, envelopeBytes)
	}
	r.Body = io.NopCloser(bytes.NewReader(empty))
	r.ContentLength = int64(len(empty))
	mediaType, _, _ := strings.Cut(contentType, ";")
	isJSON := strings.HasSuffix(strings.TrimSpace(mediaType), "json")
	return requestBody{message: message, isJSON: isJSON, maxFields: b.maxFields}, nil
}

// discardBody reads the rest of a refused request. On HTTP/1, a client that is still sending when the
// connection closes gets a broken pipe, and never sees its refusal.
func discardBody(w http.ResponseWriter, r *http.Request) {
	// A client that sent Expect listens for an answer before it sends.
	if r.ProtoMajor != 1 || r.ContentLength > maxDiscard || r.Header.Get("Expect") != "" {
		return
	}
	for range maxDiscard / transferBytes {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(transferWait))
		if _, err := io.CopyN(io.Discard, r.Body, transferBytes); err != nil {
			return
		}
	}
}

func (b *bodyReader) tooLarge() error {
	return sandbox.Refuse(sandbox.ReasonRequest, "the request is too large: the source limit is %s and the file size limit is %s",
		size.Format(b.limits.SourceBytes), size.Format(b.limits.FileBytes))
}

// A bodyRead is the reading of one request.
type bodyRead struct {
	*bodyReader
	ctx     context.Context
	control *http.ResponseController
}

// readAll reads to the end in steps, each with a deadline of its own. length is negative if it is not known.
func (r *bodyRead) readAll(from io.Reader, length int64) (body []byte, err error) {
	// The call itself may take much longer than its upload.
	defer func() { _ = r.control.SetReadDeadline(time.Time{}) }()
	for {
		if len(body) == cap(body) {
			// The byte beyond the length or the limit is for finding the end.
			size := min(max(2*len(body), firstBuffer), r.limit+1)
			if length >= int64(len(body)) {
				size = int(length) + 1
			}
			body, err = r.grow(body, size)
			if err != nil {
				return nil, err
			}
		}
		_ = r.control.SetReadDeadline(time.Now().Add(transferWait))
		for end := min(len(body)+transferBytes, cap(body)); len(body) < end && err == nil; {
			var n int
			n, err = from.Read(body[len(body):end])
			body = body[:len(body)+n]
		}
		switch {
		case len(body) > r.limit:
			return nil, r.tooLarge()
		case errors.Is(err, io.EOF):
			return body, nil
		case err != nil:
			return nil, unreadable(err)
		}
	}
}

// grow waits for the memory for a larger buffer, and returns body in it.
func (r *bodyRead) grow(body []byte, size int) ([]byte, error) {
	more := int64(size - cap(body))
	if more > firstBuffer { // The first few bytes come with the request.
		_ = r.control.SetReadDeadline(time.Time{})
		if err := admit.Reserve(r.ctx, bodyCopies*more, admit.BeforeCode); err != nil {
			return nil, err
		}
	}
	return append(make([]byte, 0, size), body...), nil
}

// unwrap returns the message in a body, without compression, and removes the header that named that.
// Connect's unary calls compress the whole body. The streaming protocols compress the message inside its
// envelope, and each has its own header.
func (r *bodyRead) unwrap(body []byte, contentType string, header http.Header) (message []byte, enveloped bool, err error) {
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
		return nil, false, sandbox.Refuse(sandbox.ReasonUnsupported, "the compression %.40q is unknown: use gzip or none", encoding)
	}
	if encodingHeader == "Content-Encoding" {
		if encoding == "gzip" {
			body, err = r.unzip(body)
		}
		return body, false, err
	}

	if len(body) < envelopeBytes || int64(binary.BigEndian.Uint32(body[1:])) != int64(len(body)-envelopeBytes) {
		return nil, true, unreadable(errors.New("it is not exactly one message"))
	}
	if body[0] == 0 {
		return body[envelopeBytes:], true, nil
	}
	if body[0] != flagCompressed || encoding != "gzip" {
		return nil, true, unreadable(errors.New("its flags are unknown"))
	}
	message, err = r.unzip(body[envelopeBytes:])
	return message, true, err
}

// unzip goes through readAll, so that a small body which expands meets the same limits as a large one.
func (r *bodyRead) unzip(zipped []byte) ([]byte, error) {
	unzipper, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil {
		return nil, unreadable(err)
	}
	return r.readAll(unzipper, -1)
}

func unreadable(err error) error {
	return sandbox.Refuse(sandbox.ReasonRequest, "the request's body could not be read: %w", err)
}
