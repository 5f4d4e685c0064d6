package mcptool

import (
	"context"
	"fmt"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// statelessVersion is the first revision of MCP that has no connections. Revisions are dates, and sort as text.
const statelessVersion = "2026-07-28"

// A connection is an MCP session, which the revisions before statelessVersion begin with "initialize".
type connection struct {
	caller string
	// ctx ends with the connection, and that interrupts its calls.
	ctx    context.Context
	cancel context.CancelFunc
	// own is the conversation of its calls that name no sandbox. It is nil with [StateHandle].
	own       *conversation
	ownTarget target

	// mu guards used.
	mu sync.Mutex
	// used has the first sandboxes that its calls ran in. Two are enough to know that there are several.
	used []target
}

// connect begins a request's connection, so that an unused one counts against its caller's limit too.
func (s *Server) connect(req mcp.Request) error {
	session := req.GetSession().(*mcp.ServerSession)
	caller := callerOf(req).name
	id := session.ID()
	s.mu.Lock()
	defer s.mu.Unlock()
	statelessHTTP := id == "" && caller != ""
	switch {
	case statelessHTTP || s.connections[id] != nil:
		return nil
	case s.ctx.Err() != nil:
		return errShuttingDown
	case s.perCaller[caller] >= s.config.MaxConnections:
		return fmt.Errorf("this caller already has %d sessions, which is the limit (--max-sessions): end one first", s.perCaller[caller])
	}

	c := &connection{caller: caller}
	if s.config.State != StateHandle {
		c.ownTarget = mint(s.userOf(req))
		if s.config.State == StateConnection {
			c.ownTarget.handle = ""
		}
		own, err := s.conversations.acquire(c.ownTarget)
		if err != nil {
			return err
		}
		c.own = own
	}
	c.ctx, c.cancel = context.WithCancel(s.ctx)
	if c.own != nil {
		context.AfterFunc(c.ctx, func() { s.conversations.release(c.own) })
	}
	s.connections[id] = c
	s.perCaller[caller]++
	go func() {
		_ = session.Wait() // Whatever ended the session ends the connection.
		s.disconnect(id, caller)
	}()
	return nil
}

// connectionOf returns a request's connection, or nil if it has none.
func (s *Server) connectionOf(req mcp.Request) *connection {
	if isStateless(req) {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.connections[req.GetSession().ID()]
	if c == nil || c.caller != callerOf(req).name {
		return nil
	}
	return c
}

// isStateless reports whether a request is of a revision that has no connections.
func isStateless(req mcp.Request) bool {
	_, hasVersion := metaOf(req)[mcp.MetaKeyProtocolVersion]
	return hasVersion
}

// disconnect ends a connection, and so interrupts its calls. It does nothing if the connection is another caller's.
func (s *Server) disconnect(id, caller string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.connections[id]; c != nil && c.caller == caller {
		delete(s.connections, id)
		s.perCaller[caller]--
		c.cancel()
	}
}

// noteUse records that one of the connection's calls ran in a sandbox.
func (c *connection) noteUse(t target) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.used) == 0 || (len(c.used) == 1 && c.used[0].key != t.key) {
		c.used = append(c.used, t)
	}
}

// implied returns the sandbox of the resources that name none. An application that has a connection for each
// conversation expects the files there, even if its model asked for a handle. Once a connection has had several
// sandboxes it is no longer one conversation, and only its own is left.
func (c *connection) implied() target {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.used) == 1 {
		return c.used[0]
	}
	return c.ownTarget
}
