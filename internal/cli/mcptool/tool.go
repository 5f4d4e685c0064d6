package mcptool

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"connectrpc.com/connect"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func newTool(g guide) *mcp.Tool {
	return &mcp.Tool{Name: "executeCode", Title: "Run code", Description: g.text, InputSchema: inputSchema(g.languages), OutputSchema: outputSchema()}
}

// executeCode reports a failure as the tool's, not the protocol's, so that the model reads it.
func (s *Server) executeCode(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	req, err := parseInput(call.Params.Arguments)
	if err != nil {
		return s.failure(err), nil
	}
	c, err := s.conversation(call)
	if err != nil {
		return s.failure(err), nil
	}
	req.MinimumIsolation = max(s.config.MinimumIsolation, callerOf(call).floor)
	req.Grants, req.Timeout = s.config.Grants, s.config.Timeout
	if token := call.Params.GetProgressToken(); token != nil {
		var stop func()
		req.OnOutput, stop = reportProgress(ctx, call.Session, token)
		defer stop()
	}
	res, notice, err := c.run(ctx, req)
	if err != nil {
		return s.failure(err), nil
	}
	return toResult(&res, s.config.MaxOutputBytes, notice), nil
}

// failure begins by saying whether the code ran.
func (s *Server) failure(err error) *mcp.CallToolResult {
	text := "The code may have run: "
	reason, nothingRan := sandbox.NotDispatchedReason(err)
	if nothingRan {
		text = "Nothing ran: "
	}
	text += s.problem(err)
	if reason == sandbox.ReasonIsolation {
		text = strings.TrimSuffix(text, ".") + ". " + s.config.floorAdvice()
	}
	return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

// problem is an error's text as a client may see it. A network error has the daemon's address, so only the log gets that.
func (s *Server) problem(err error) string {
	if refusal, ok := errors.AsType[*sandbox.Refusal](err); ok {
		err = refusal.Err
	}
	_, network := errors.AsType[*net.OpError](err)
	if _, rpc := errors.AsType[*connect.Error](err); network || rpc && !connect.IsWireError(err) {
		s.config.Logger.Warn("the daemon did not answer", "error", err)
		return "the daemon did not answer"
	}
	return strings.TrimPrefix(err.Error(), "the code may have run: ")
}

func (c *Config) floorAdvice() string {
	advice := "To meet the floor, run the daemon with a stronger provider (SANDBOX_PROVIDER); wasm gives only process."
	if _, embedded := c.Backend.(Embedded); embedded {
		advice = strings.Replace(advice, "the daemon", "plimsoll mcp", 1)
	}
	// At the lowest tier, the floor that was missed is the daemon's or the caller's.
	if c.MinimumIsolation > sandbox.IsolationProcess {
		advice += fmt.Sprintf(" To lower this tool's floor of %s, start plimsoll mcp with --min-isolation process.", c.MinimumIsolation)
	}
	return advice
}
