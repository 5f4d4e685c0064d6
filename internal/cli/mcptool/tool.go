package mcptool

import (
	"context"
	"errors"
	"net"
	"strings"

	"connectrpc.com/connect"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func (s *Server) newTool(g guide) *mcp.Tool {
	return &mcp.Tool{
		Name:         "executeCode",
		Title:        "Run code",
		Description:  g.text,
		InputSchema:  inputSchema(g, s.config.DefaultLanguage),
		OutputSchema: outputSchema(),
	}
}

// executeCode handles a call of the tool. It returns a failure as a result with IsError set, because a
// client need not show the model a protocol error.
func (s *Server) executeCode(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	req, err := parseInput(call.Params.Arguments, s.config.DefaultLanguage)
	if err != nil {
		return s.failure(err), nil
	}
	c, err := s.conversation(call)
	if err != nil {
		return s.failure(err), nil
	}
	req.MinimumIsolation = max(s.config.MinimumIsolation, callerOf(call).floor)
	req.Timeout = s.config.Timeout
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

// failure makes the result for an error. Its text begins by saying whether the code may have run, so
// that the model knows whether it is safe to send it again.
func (s *Server) failure(err error) *mcp.CallToolResult {
	problem := s.problem(err)
	text := say("mayHaveRun", "problem", problem)
	reason, nothingRan := sandbox.NotDispatchedReason(err)
	if nothingRan {
		text = say("nothingRan", "problem", problem)
	}
	if reason == sandbox.ReasonIsolation {
		text = strings.TrimSuffix(text, ".") + ". " + s.config.floorAdvice()
	}
	return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

// problem returns an error's text as a client may see it. A network error holds the daemon's address,
// so its text goes only to the log.
func (s *Server) problem(err error) string {
	if refusal, ok := errors.AsType[*sandbox.Refusal](err); ok {
		err = refusal.Err
	}
	_, isNetwork := errors.AsType[*net.OpError](err)
	_, isRPC := errors.AsType[*connect.Error](err)
	unanswered := isNetwork || (isRPC && !connect.IsWireError(err))
	if unanswered {
		s.config.Logger.Warn("the daemon did not answer", "error", err)
		return "the daemon did not answer"
	}
	return strings.TrimPrefix(err.Error(), "the code may have run: ")
}

// floorAdvice says what the operator can do about a provider that is below the floor.
func (c *Config) floorAdvice() string {
	advice := say("meetFloor")
	if _, embedded := c.Backend.(Embedded); embedded {
		advice = say("mcpMeetFloorEmbedded")
	}
	// If this tool's floor is already the lowest, the floor that was missed is the daemon's or the caller's.
	if c.MinimumIsolation > sandbox.IsolationProcess {
		advice += " " + say("mcpLowerFloor", "floor", c.MinimumIsolation)
	}
	return advice
}
