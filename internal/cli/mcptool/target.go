package mcptool

import (
	"crypto/rand"
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file decides which sandbox a request is for.

// A StateMode says what, besides a name that the application gives, ties a call to earlier ones.
type StateMode string

// The modes.
const (
	// StateAuto uses a call's handle. A call that has none is tied to its connection, if its protocol has those.
	StateAuto StateMode = "auto"
	// StateHandle uses only handles, for a client that has many chats on one connection.
	StateHandle StateMode = "handle"
	// StateConnection gives out no handles, and deletes a sandbox when its connection ends.
	StateConnection StateMode = "connection"
)

const (
	// newSandbox is what a model passes in place of a handle, to get one.
	newSandbox = "new"
	// An application names a conversation with this key of a request's _meta, or with this header.
	conversationKey    = "plimsoll/conversation"
	conversationHeader = "Plimsoll-Conversation"
	maxNameBytes       = 128
	// handleKeyPrefix starts the key of each session that has a handle. See sessionKey.
	handleKeyPrefix = `["mcp","handle",`
)

// A target is the sandbox that a request is for.
type target struct {
	// user is whose sandbox it is, and key is that of its session.
	user, key string
	// handle is what a model passes back. It is empty if the model is not to know one.
	handle string
	// minted reports whether this process made the handle up for this request or its connection.
	minted bool
	// named reports whether the application named the conversation.
	named bool
}

// mayCreate reports whether a missing sandbox is made. That is never so for a handle that came from outside, or
// a model could choose one that others can guess.
func (t target) mayCreate() bool { return t.minted || t.named }

// byHandle returns the target of a handle. The key has the user, so that another caller's handle finds nothing.
// It has only the handle's hash, so that a list of sessions gives no handles away.
func byHandle(user, handle string) target {
	return target{user: user, key: sessionKey(user, "handle", record.Hash([]byte(handle))), handle: handle}
}

// mint returns the target of a new handle, which has 130 random bits.
func mint(user string) target {
	t := byHandle(user, "sbx_"+strings.ToLower(rand.Text()))
	t.minted = true
	return t
}

// sessionKey encodes a tuple as the TypeScript client does, which allows no empty part.
func sessionKey(user, kind, name string) string {
	parts := []string{"mcp", kind, name}
	if user != "" {
		parts = append(parts, user)
	}
	return toJSON(parts)
}

// callTarget returns the sandbox for a call of the tool whose argument "sandbox" is handle.
func (s *Server) callTarget(req mcp.Request, handle string) (target, error) {
	named, err := s.namedTarget(req)
	if err != nil || named.named {
		return named, err
	}
	connection := s.connectionOf(req)
	hasOwn := connection != nil && connection.own != nil
	user := s.userOf(req)
	switch {
	case hasOwn && (handle == "" || s.config.State == StateConnection):
		return connection.ownTarget, nil
	case s.config.State == StateConnection:
		return target{}, sandbox.Refuse(sandbox.ReasonRequest, "this server needs a connection that began with initialize")
	case handle == "" || strings.EqualFold(handle, newSandbox):
		return mint(user), nil
	}
	return byHandle(user, handle), nil
}

// namedTarget returns the conversation that the application named. If it named none, the target is zero.
func (s *Server) namedTarget(req mcp.Request) (target, error) {
	var names []any
	if s.config.Conversation != "" {
		names = append(names, s.config.Conversation)
	}
	if extra := req.GetExtra(); extra != nil {
		for _, name := range extra.Header.Values(conversationHeader) {
			names = append(names, name)
		}
	}
	if name, given := metaOf(req)[conversationKey]; given {
		names = append(names, name)
	}
	if len(names) == 0 {
		return target{}, nil
	}

	// An empty name is probably an ID that went missing, and would put many users into one sandbox.
	name, _ := names[0].(string)
	if name == "" || len(name) > maxNameBytes || !utf8.ValidString(name) {
		return target{}, sandbox.Refuse(sandbox.ReasonRequest, "a conversation's name must be a UTF-8 string of 1 to %d bytes", maxNameBytes)
	}
	for _, other := range names {
		if other != any(name) {
			return target{}, sandbox.Refuse(sandbox.ReasonRequest, "the application gave this conversation two different names")
		}
	}
	user := s.userOf(req)
	return target{user: user, key: sessionKey(user, "conversation", name), named: true}, nil
}

// usesHandles reports whether a model that is given the tools by this request chooses its own sandbox.
func (s *Server) usesHandles(req mcp.Request) bool {
	named, _ := s.namedTarget(req) // A bad name is reported by the first call.
	return !named.named && s.config.State != StateConnection
}

// userOf returns the end user: the caller over HTTP, and [Config.User] on stdio.
func (s *Server) userOf(req mcp.Request) string {
	if name := callerOf(req).name; name != "" {
		return name
	}
	return s.config.User
}

func metaOf(req mcp.Request) map[string]any {
	if !mcp.HasParams(req) {
		return nil
	}
	return req.GetParams().GetMeta()
}
