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
	Body    []byte            `json:"-"`
}

// An Answer is the part of the API's response that guest code is given.
type Answer struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers"`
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
		return req, Fail(CodeRequest, "a request is one line of JSON with method, path, and optionally grant and headers, all text")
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

func (e *Error) encode() []byte {
	return encode(map[string]Error{"error": {Code: e.Code, Message: e.Message + e.Hint}}, nil)
}
