package mcptool

import (
	"context"
	"errors"
	"net"
	"strings"
	"time"

	"connectrpc.com/connect"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const codeToolName = "executeCode"

// tools lists the code tool, and the tool that gives the guide if the description lacks a part of that.
func (s *Server) tools(g guide, handles bool) []*mcp.Tool {
	tools := []*mcp.Tool{s.codeTool(g, handles)}
	if _, whole := g.description(handles); !whole {
		tools = append(tools, guideTool())
	}
	return tools
}

func (s *Server) codeTool(g guide, handles bool) *mcp.Tool {
	description, _ := g.description(handles)
	tool := &mcp.Tool{
		Name:        codeToolName,
		Title:       "Run code",
		Description: description,
		InputSchema: inputSchema(g, s.config.DefaultLanguage, handles),
	}
	// A tool that has this schema must give structured content with every result. See toResult.
	if s.config.State == StateConnection {
		tool.OutputSchema = outputSchema()
	}
	return tool
}

// executeCode handles a call of the tool. It returns a failure as a result with IsError set, because a
// client need not show the model a protocol error.
func (s *Server) executeCode(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	call, err := s.newCall(ctx, req)
	if err != nil {
		return s.failure(err), nil
	}
	c, err := s.conversations.acquire(call.target)
	if err != nil {
		return s.failure(err), nil
	}
	defer s.conversations.release(c)
	if token := req.Params.GetProgressToken(); token != nil {
		var stop func()
		call.OnOutput, stop = reportProgress(ctx, req.Session, token)
		defer stop()
	}
	a, err := c.run(ctx, call)
	if err != nil {
		return s.failure(err), nil
	}
	if last := a.cell.Last(); last.Outcome == sandbox.OutcomePaused {
		return inputRequired(&last, call.target.handle), nil
	}

	connection := s.connectionOf(req)
	if connection != nil && !call.target.named {
		connection.noteUse(call.target)
	}
	onOwnSandbox := connection != nil && connection.own == c && call.target.minted
	how := presentation{
		budget:         s.config.MaxOutputBytes,
		handle:         call.target.handle,
		links:          req.ProtocolVersion() >= linksVersion,
		keepStructured: onOwnSandbox || s.config.State == StateConnection,
	}
	if ctx.Err() != nil && !c.reachable.Load() {
		// The call was cut off before its sandbox had a name, and that is deleted along with it or its connection.
		how.handle = ""
		how.links = false
		a.result.State.StateKept = false
		a.result.State.FilesPersist = false
		return toResult(&a, how), nil
	}
	if call.target.minted && !onOwnSandbox && call.handle == "" {
		a.notice = joinNonEmpty(" ", a.notice, say("mcpNoHandle"))
	}
	if s.config.EndsWithClient && a.cell[0].Record.Sequence == 1 {
		a.notice = joinNonEmpty(" ", a.notice, say("mcpNotStored"))
	}
	return toResult(&a, how), nil
}

// newCall reads what a request asks for, and adds what the operator has decided.
func (s *Server) newCall(ctx context.Context, req *mcp.CallToolRequest) (*toolCall, error) {
	arrived := time.Now()
	retry, err := parseRetry(req.Params)
	if err != nil {
		return nil, err
	}
	// Most calls do not need the guide, and so do not wait for the backend to describe itself.
	offered := func() []string { return s.guide.get(ctx, &s.config).languages }
	call, err := parseInput(req.Params.Arguments, s.config.DefaultLanguage, offered)
	if err == nil {
		if retry != nil {
			call.handle = retry.Handle
		}
		call.target, err = s.callTarget(req, call.handle)
	}
	if err != nil && retry != nil {
		return nil, afterPause(err)
	}
	if err != nil {
		return nil, err
	}
	call.arrived = arrived
	call.retry = retry
	call.MinimumIsolation = max(s.config.MinimumIsolation, callerOf(req).floor)
	call.Timeout = s.config.Timeout
	// A cell that cannot pause has its calls that need approval refused by the broker.
	mayAsk := len(s.config.Grants) > 0 && call.Project == nil && canElicit(req.ClientCapabilities())
	if mayAsk && s.guide.get(ctx, &s.config).approvals {
		call.Pausable = &sandbox.Pausable{}
		if !isStateless(req) {
			call.elicit = req.Session.Elicit
		}
	}
	return call, nil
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
