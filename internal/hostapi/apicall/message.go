// Package apicall is the guest's side of the broker: the messages that guest code sends and receives,
// and the trace that is kept of them. It knows nothing of grants.
//
// A message is a header, which is one line of JSON, followed by the bytes of the body.
package apicall

import (
	"bytes"
	"encoding/json"
	"fmt"
)

const maxHeaderBytes = 32 << 10

// A Request is the API call that guest code asked for. Nothing in it has been checked.
type Request struct {
	Grant   string            `json:"grant"`
	Method  string            `json:"method"`
	Path    string            `json:"path"`
	Headers map[string]string `json:"headers"`
	// Save asks for a successful answer as a [File], which may be larger than a message.
	Save bool `json:"save"`
	// Parts, if it is not nil, asks for a multipart body. Body then has the parts' inline content, in order.
	Parts []Part `json:"parts"`
	// Transfer, if set, makes the message a step in moving a file, and no API call.
	Transfer *Transfer `json:"transfer"`
	Body     []byte    `json:"-"`
}

// A Part is one field or file of a multipart body.
type Part struct {
	Name     string `json:"name"`
	Filename string `json:"filename"`
	Type     string `json:"type"`
	// The content is that of the file with the ID File, or else the next Size bytes of the request's body.
	File int64 `json:"file"`
	Size int64 `json:"size"`
}

// A Transfer moves one piece of a file between guest code and the broker.
type Transfer struct {
	// Op is "write", which appends the message's body, "read", which gives a piece from Offset, or "close".
	Op string `json:"op"`
	// File is the file's ID. Writing to zero makes a new one.
	File   int64 `json:"file"`
	Offset int64 `json:"offset"`
}

// A File is content that the broker holds for guest code, until that closes it or the run ends.
type File struct {
	// ID is zero if the content is small, and is the answer's body.
	ID     int64  `json:"id"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256,omitempty"`
}

// An Answer is the part of the API's response that guest code is given.
type Answer struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers"`
	File    *File             `json:"file,omitempty"`
	Body    []byte            `json:"-"`
}

// A Code is the kind of an [Error].
type Code string

// The codes, as docs/grants.md lists them.
const (
	CodeRequest    Code = "request"
	CodeRoute      Code = "route"
	CodeBudget     Code = "budget"
	CodeUpstream   Code = "upstream"
	CodeTimeout    Code = "timeout"
	CodeCredential Code = "credential"
	CodeEnded      Code = "ended"
	CodeDenied     Code = "denied"
	CodeTool       Code = "tool"
)

// An Error tells guest code why it gets no answer. It is the only kind of error that reaches the
// guest, so the text of a network error, which may name an address, never does.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Hint is appended to the message that guest code sees. It is left out of the trace.
	Hint string `json:"-"`
}

// Fail returns an Error whose message is formatted as by [fmt.Sprintf].
func Fail(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// decode parses a request message. It returns a Request even with an error, so that the trace can show
// whatever could be read.
func decode(message []byte) (*Request, *Error) {
	header, body, _ := bytes.Cut(message, []byte("\n"))
	if len(header) > maxHeaderBytes {
		return &Request{}, Fail(CodeRequest, "the path and headers are past the limit of %d bytes", maxHeaderBytes)
	}
	req := &Request{Body: body}
	decoder := json.NewDecoder(bytes.NewReader(header))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(req)
	if err != nil || len(bytes.TrimSpace(header[decoder.InputOffset():])) > 0 {
		return req, Fail(CodeRequest, "a request is one line of JSON with method, path, and optionally grant, headers, save and parts")
	}
	return req, nil
}

func encode(header any, body []byte) []byte {
	line, _ := json.Marshal(header) // A header has only text and numbers, so this cannot fail.
	message := make([]byte, 0, len(line)+1+len(body))
	message = append(message, line...)
	message = append(message, '\n')
	return append(message, body...)
}

// Encode returns the message that gives the error to guest code.
func (e *Error) Encode() []byte {
	return encode(map[string]Error{"error": {Code: e.Code, Message: e.Message + e.Hint}}, nil)
}
