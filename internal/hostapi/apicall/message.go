// Package apicall is the guest's side of the broker: the messages that code sends and
// gets, and the trace that is kept of them. It knows nothing of grants.
package apicall

import (
	"bytes"
	"encoding/json"
	"fmt"
)

const maxHeadBytes = 32 << 10

// A Request is what the code asked for. Nothing in it is checked.
type Request struct {
	Grant   string            `json:"grant"`
	Method  string            `json:"method"`
	Path    string            `json:"path"`
	Headers map[string]string `json:"headers"`
	Body    []byte            `json:"-"`
}

// An Answer is what the code is given of the API's.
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

// An Error is why the code gets no answer. It is the only kind of error that reaches the
// code, so that no text from the network can.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Hint is for the code alone, and is left out of the trace.
	Hint string `json:"-"`
}

// Fail returns an Error whose message is formatted as by [fmt.Sprintf].
func Fail(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func decode(message []byte) (*Request, *Error) {
	head, body, _ := bytes.Cut(message, []byte("\n"))
	if len(head) > maxHeadBytes {
		return &Request{}, Fail(CodeRequest, "the path and headers are past the limit of %d bytes", maxHeadBytes)
	}
	req := &Request{Body: body}
	decoder := json.NewDecoder(bytes.NewReader(head))
	decoder.DisallowUnknownFields()
	if decoder.Decode(req) != nil || len(bytes.TrimSpace(head[decoder.InputOffset():])) > 0 {
		return req, Fail(CodeRequest, "a request is one line of JSON with method, path, and optionally grant and headers, all text")
	}
	return req, nil
}

func encode(head any, body []byte) []byte {
	line, _ := json.Marshal(head) // Text and numbers cannot fail.
	message := make([]byte, 0, len(line)+1+len(body))
	return append(append(append(message, line...), '\n'), body...)
}

func (e *Error) encode() []byte {
	return encode(map[string]Error{"error": {Code: e.Code, Message: e.Message + e.Hint}}, nil)
}
