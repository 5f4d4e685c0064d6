// Package mcptool offers the code tool, executeCode, over the Model Context Protocol (MCP). Each MCP
// session is one conversation, which has one sandbox session.
//
// A model sees the same tool here as from ts-extension/src/tool. Both take their sentences from
// wording.json, and the tests of both run the cases in testdata/golden.json.
package mcptool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/version"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// maxMessageBytes bounds what a client sends at once, on either transport.
const maxMessageBytes = 16 << 20

// Config is what the operator decides. No message of a client changes it.
type Config struct {
	// Backend runs the code. It is required.
	Backend Backend
	// MinimumIsolation is the floor of every call. An HTTP caller's own floor can raise it.
	MinimumIsolation sandbox.Isolation
	// Grants names the APIs that the code may call. Each must allow sessions.
	Grants []string
	// User is the end user on stdio. Over HTTP that is the caller.
	User string
	// AccessCommand, if set, is a program that says at each call what the user may do. See access.go.
	AccessCommand string
	// DefaultLanguage is that of code for which the model names none. Zero means JavaScript.
	DefaultLanguage sandbox.Language
	// Timeout is the time limit of each call. Zero means the backend's default.
	Timeout time.Duration
	// MaxOutputBytes is how much of a result's texts the model gets, in all. Zero gives it none.
	MaxOutputBytes int
	// MaxConversations is how many MCP sessions each caller may have at once. Zero allows none.
	MaxConversations int
	// Logger is required. On stdio it must not write to standard output, which carries the protocol.
	Logger *slog.Logger
}

// A Server gives each MCP session a sandbox session of its own. It serves one transport, once.
type Server struct {
	config Config
	mcp    *mcp.Server
	guide  guideCache

	// mu guards conversations, perCaller and closed.
	mu sync.Mutex
	// conversations are keyed by MCP session ID, which on stdio is empty.
	conversations map[string]*conversation
	// perCaller counts each caller's conversations.
	perCaller map[string]int
	closed    bool
	// ending counts the conversations whose sandbox sessions are still being deleted.
	ending sync.WaitGroup
}

// New returns a server. It does not use the backend yet.
func New(config Config) *Server {
	config.DefaultLanguage = cmp.Or(config.DefaultLanguage, sandbox.LanguageJavaScript)
	s := &Server{
		config:        config,
		conversations: map[string]*conversation{},
		perCaller:     map[string]int{},
	}
	about := &mcp.Implementation{Name: "plimsoll", Version: version.String()}
	// The SDK gets no logger, because it logs session IDs.
	s.mcp = mcp.NewServer(about, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}, Resources: &mcp.ResourceCapabilities{}},
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
	})
	s.mcp.AddTool(s.newTool(generalGuide()), s.executeCode)
	s.mcp.AddResourceTemplate(fileTemplate(), s.readFile)
	s.mcp.AddReceivingMiddleware(s.intercept)
	return s
}

// ServeStdio serves one conversation, until standard input or ctx ends.
func (s *Server) ServeStdio(ctx context.Context) error {
	defer s.close()
	// The SDK waits for running calls before it returns, so they have to be interrupted.
	stop := context.AfterFunc(ctx, s.close)
	defer stop()
	if err := s.mcp.Run(ctx, &mcp.StdioTransport{MaxLineLength: maxMessageBytes}); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// intercept sees every MCP request. It begins a conversation at "initialize", so that an unused session
// counts against its caller's limit too. It also fills in the lists of tools and files, which the SDK
// treats as fixed but which depend on the backend and the conversation.
func (s *Server) intercept(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		if method == "initialize" {
			if _, err := s.conversation(req); err != nil {
				return nil, err
			}
		}
		res, err := next(ctx, method, req)
		if err != nil {
			return nil, err
		}
		switch list := res.(type) {
		case *mcp.ListToolsResult:
			list.Tools = []*mcp.Tool{s.newTool(s.guide.get(ctx, &s.config))}
		case *mcp.ListResourcesResult:
			list.Resources, err = s.listFiles(ctx, req)
		}
		return res, err
	}
}

// conversation returns the conversation of a request's MCP session, and begins one if there is none.
func (s *Server) conversation(req mcp.Request) (*conversation, error) {
	session := req.GetSession().(*mcp.ServerSession)
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.conversations[session.ID()]; c != nil {
		return c, nil
	}
	name := callerOf(req).name
	switch {
	case s.closed:
		return nil, sandbox.Refuse(sandbox.ReasonEnvironment, "the server is shutting down")
	case s.perCaller[name] >= s.config.MaxConversations:
		return nil, fmt.Errorf("this caller already has %d sessions, which is the limit (--max-sessions): end one first", s.perCaller[name])
	}
	c := newConversation(&s.config, name)
	s.conversations[session.ID()] = c
	s.perCaller[name]++
	go func() {
		_ = session.Wait() // Whatever ended the session ends the conversation.
		s.end(session.ID(), name)
	}()
	return c, nil
}

// end interrupts a conversation and deletes its sandbox session, in the background. It does nothing
// if the conversation belongs to another caller.
func (s *Server) end(id, caller string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.conversations[id]; c != nil && c.caller == caller {
		delete(s.conversations, id)
		s.perCaller[caller]--
		s.ending.Go(c.close)
	}
}

// close ends every conversation, and waits until their sandbox sessions are gone.
func (s *Server) close() {
	s.mu.Lock()
	s.closed = true
	for _, c := range s.conversations {
		s.ending.Go(c.close)
	}
	clear(s.conversations)
	s.mu.Unlock()
	s.ending.Wait()
}
