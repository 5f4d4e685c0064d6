// Package mcptool offers the code tool, executeCode, over the Model Context Protocol (MCP). Each
// conversation has one sandbox session. A request finds it by a handle that the model passes back, by a name that
// the application gives, or by its connection: see target.go.
//
// A model sees the same tool here as from ts-extension/src/tool. Both take their sentences from
// wording.json, and the tests of both run the cases in testdata/golden.json.
package mcptool

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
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
	// State says what ties a call to earlier ones. Zero means [StateAuto].
	State StateMode
	// Conversation, if set, is the name of every call's conversation.
	Conversation string
	// EndsWithClient reports whether sandboxes end with this process, and that with its one client.
	EndsWithClient bool
	// MaxConnections is how many MCP sessions each caller may have at once. Zero allows none.
	MaxConnections int
	// Logger is required. On stdio it must not write to standard output, which carries the protocol.
	Logger *slog.Logger
}

// A Server offers the tool. It serves one transport, once.
type Server struct {
	config        Config
	mcp           *mcp.Server
	guide         guideCache
	conversations conversations
	// ctx ends when the server closes, and that interrupts every call.
	ctx    context.Context
	cancel context.CancelFunc

	// mu guards connections and perCaller.
	mu sync.Mutex
	// connections are keyed by MCP session ID, which on stdio is empty.
	connections map[string]*connection
	// perCaller counts each caller's connections.
	perCaller map[string]int
}

// New returns a server. It does not use the backend yet.
func New(config Config) *Server {
	config.DefaultLanguage = cmp.Or(config.DefaultLanguage, sandbox.LanguageJavaScript)
	config.State = cmp.Or(config.State, StateAuto)
	s := &Server{
		config:      config,
		connections: map[string]*connection{},
		perCaller:   map[string]int{},
	}
	s.conversations = conversations{config: &s.config, byKey: map[string]*conversation{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())

	// The SDK gets no logger, because it logs session IDs.
	options := &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}, Resources: &mcp.ResourceCapabilities{}},
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
	}
	if config.State == StateConnection {
		lacksConnections := func(version string) bool { return version >= statelessVersion }
		options.SupportedProtocolVersions = slices.DeleteFunc(mcp.SupportedProtocolVersions(), lacksConnections)
	}
	s.mcp = mcp.NewServer(&mcp.Implementation{Name: "plimsoll", Version: version.String()}, options)
	s.mcp.AddTool(s.codeTool(generalGuide(), true), s.executeCode)
	s.mcp.AddTool(guideTool(), s.describeSandbox)
	for _, template := range resourceTemplates() {
		s.mcp.AddResourceTemplate(template, s.readResource)
	}
	s.mcp.AddReceivingMiddleware(s.intercept)
	return s
}

// ServeStdio serves one client, until standard input or ctx ends.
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

// intercept sees every MCP request. It begins a connection at "initialize", and ends a request with its connection
// or the server. It also fills in the lists of tools and files, which the SDK treats as fixed but which depend on
// the backend and the conversation.
func (s *Server) intercept(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		if method == "initialize" {
			if err := s.connect(req); err != nil {
				return nil, err
			}
		}
		lifetime := s.ctx
		if connection := s.connectionOf(req); connection != nil {
			lifetime = connection.ctx
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stop := context.AfterFunc(lifetime, cancel)
		defer stop()

		res, err := next(ctx, method, req)
		if err != nil {
			return nil, err
		}
		switch list := res.(type) {
		case *mcp.ListToolsResult:
			list.Tools = s.tools(s.guide.get(ctx, &s.config), s.usesHandles(req))
		case *mcp.ListResourcesResult:
			list.Resources, err = s.listFiles(ctx, req)
		}
		return res, err
	}
}

// close interrupts every call, and waits until the sandboxes that no client can get back to are gone.
func (s *Server) close() {
	s.cancel()
	s.conversations.close()
}
