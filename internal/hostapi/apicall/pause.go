package apicall

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file has the messages of calls that wait for the application: those of tools, and API calls that need approval.

// ErrDenied answers a call that was not approved.
var ErrDenied = Fail(CodeDenied, "the call was denied, and was not made")

// A Deferral is where the broker puts an API call that must wait for approval. It travels in the call's
// context, which guest code cannot reach.
type Deferral struct {
	// Approval stays nil unless the call must wait.
	Approval *sandbox.Approval
	Save     bool
}

type (
	deferralKey struct{}
	approvedKey struct{}
)

// WithDeferral marks a call as one of a cell that can pause.
func WithDeferral(ctx context.Context, d *Deferral) context.Context {
	return context.WithValue(ctx, deferralKey{}, d)
}

// DeferralOf returns nil if the call's cell cannot pause.
func DeferralOf(ctx context.Context) *Deferral {
	d, _ := ctx.Value(deferralKey{}).(*Deferral)
	return d
}

// WithApproval marks a call as one that [EncodeApproved] made.
func WithApproval(ctx context.Context) context.Context {
	return context.WithValue(ctx, approvedKey{}, true)
}

// IsApproved reports whether [WithApproval] has marked a call.
func IsApproved(ctx context.Context) bool { return ctx.Value(approvedKey{}) != nil }

// EncodeApproved returns the request message for an API call that has been approved.
func EncodeApproved(a *sandbox.Approval, save bool) []byte {
	headers := map[string]string{}
	for _, line := range a.Headers {
		name, value, _ := strings.Cut(line, ": ")
		headers[name] = value
	}
	return encode(Request{
		Grant:   a.Grant,
		Method:  a.Method,
		Path:    a.Path,
		Headers: headers,
		Save:    save,
	}, a.Body)
}

var toolPrefix = []byte(`{"tool":`)

// IsToolCall reports whether a message is for a tool, and not for the broker.
func IsToolCall(message []byte) bool { return bytes.HasPrefix(message, toolPrefix) }

// DecodeToolCall parses a message for a tool. Its header has the tool's name, and its body is the input.
func DecodeToolCall(message []byte) (sandbox.PendingCall, *Error) {
	header, input, _ := bytes.Cut(message, []byte("\n"))
	var named struct{ Tool string }
	if len(header) > maxHeaderBytes || json.Unmarshal(header, &named) != nil || !utf8.Valid(input) || !json.Valid(input) {
		return sandbox.PendingCall{}, Fail(CodeRequest, "a tool's call is one line of JSON with its name, and then its input as JSON")
	}
	return sandbox.PendingCall{Tool: named.Tool, Input: string(input)}, nil
}

// EncodeToolOutput returns the message that gives guest code a tool's output, which is JSON.
func EncodeToolOutput(output string) []byte {
	return append([]byte(`{"json":true}`+"\n"), output...)
}
