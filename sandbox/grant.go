package sandbox

import (
	"context"
	"fmt"
	"io"
)

// A Host answers the API calls of one call's code. Package broker has the real one, and
// docs/grants.md defines the messages.
type Host interface {
	// Call takes a request message and returns the answer. The message comes from untrusted code, and may
	// hold anything. Call is safe for concurrent use, and returns promptly when ctx ends.
	Call(ctx context.Context, message []byte) []byte
}

// NoHost is the [Host] of a call without grants. It refuses everything.
var NoHost Host = noHost{}

type noHost struct{}

func (noHost) Call(context.Context, []byte) []byte {
	return []byte(`{"error":{"code":"route","message":"there is no network, and this call was granted no API"}}` + "\n")
}

// A Grant describes an API that a caller's code may use. It has neither the API's address nor its
// credential.
type Grant struct {
	// Name is what [Request.Grants] lists, and Description says what the API is for.
	Name, Description string
	// AllowInSessions reports whether a session may have the grant. If not, only a fresh sandbox may.
	AllowInSessions bool
	// Routes are the calls that the grant allows, each like "GET /orders?status&page".
	Routes []string
	// Declarations is TypeScript that tells a model how to call the routes.
	Declarations string
	// CredentialFromRequest reports whether a call that names the grant must bring its secret, in
	// [Request.Credentials].
	CredentialFromRequest bool
	// Approvals reports whether some of its routes need approval, and so work only in a cell that can pause.
	Approvals bool
}

// Credentials holds an end user's secrets, each under the name of the grant that it is for. Printing,
// logging or marshalling it shows none of them.
type Credentials map[string]string

const redacted = "[redacted]"

// Format implements [fmt.Formatter].
func (Credentials) Format(out fmt.State, _ rune) { _, _ = io.WriteString(out, redacted) }

// MarshalJSON gives null, so that a request which is saved as JSON can be read back, without its secrets.
func (Credentials) MarshalJSON() ([]byte, error) { return []byte("null"), nil }

// A BrokeredCall is one API call that the code made, without its bodies.
type BrokeredCall struct {
	// Grant names the grant that the call matched, and is empty if it matched none. Method is the HTTP
	// method.
	Grant, Method string
	// Path includes the query, and is cut to 1 KiB.
	Path string
	// Status is the HTTP status that the API gave, or zero if it gave none.
	Status int
	// Problem says why the code got no answer. It is empty if it got one, whatever the status.
	Problem string
	// Sent means that the API may have received the call.
	Sent bool
	// Changes means that the call is of a kind that changes something.
	Changes bool
	// RequestSHA256 is the hash of the method, a space, the whole path, a newline and the body. For
	// a multipart upload, docs/grants.md says what stands for the body.
	RequestSHA256 string
	// ResponseSHA256 is the hash of the body that the code was given. It is empty if there was no answer.
	ResponseSHA256 string
}
