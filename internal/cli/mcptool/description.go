package mcptool

import (
	"context"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file fits the guide into a tool's description, and gives the rest on request.

const (
	// maxDescriptionBytes is where some clients cut a description, without telling the model.
	maxDescriptionBytes = 2048
	// grantNamesChars bounds the names of the grants in a description.
	grantNamesChars = 120
	// pageBytes is how much of the guide one call gives, since clients also cut a long result.
	pageBytes = 32 << 10
)

// description returns the code tool's description, and whether it has the whole guide. handles says whether the
// model has to pass a handle.
func (g guide) description(handles bool) (_ string, whole bool) {
	var handleUsage string
	if handles {
		handleUsage = say("mcpGuideHandles")
	}
	if text := joinNonEmpty("\n\n", g.text, handleUsage); len(text) <= maxDescriptionBytes {
		return text, true
	}
	short := func(lines []string) string {
		return joinNonEmpty("\n\n", say("description"), joinNonEmpty("\n", slices.Clone(lines)...), handleUsage, say("mcpGuideMore"))
	}
	lines := g.essentials
	for _, line := range g.optional {
		if longer := slices.Concat(lines, []string{line}); len(short(longer)) <= maxDescriptionBytes {
			lines = longer
		}
	}
	return short(lines), false
}

// grantsSummary stands for the grants in a description that has no room for them. It is empty if there are none.
func grantsSummary(grants []sandbox.Grant) string {
	if len(grants) == 0 {
		return ""
	}
	var names []string
	for _, grant := range grants {
		names = append(names, grant.Name)
	}
	return say("mcpGuideGrants", "names", clip(strings.Join(names, ", "), grantNamesChars))
}

func guideTool() *mcp.Tool {
	return &mcp.Tool{
		Name:        "describeSandbox",
		Title:       "Describe the sandbox",
		Description: say("mcpGuideTool"),
		InputSchema: closed(schema{"type": "object", "properties": schema{"page": field("integer", "Default: 1.")}}),
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}
}

// describeSandbox gives a page of the whole guide.
func (s *Server) describeSandbox(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	// A model may pass its handle to this tool too, which does no harm.
	args := readObject("the arguments", req.Params.Arguments, "page", "sandbox")
	page := max(args.number("page"), 1)
	pages := splitPages(s.guide.get(ctx, &s.config).text)
	if page > len(pages) {
		args.fail("the last page is %d", len(pages))
	}
	if args.err != nil {
		return s.failure(args.err), nil //nolint:nilerr // A model is shown a result, and perhaps not a protocol error.
	}
	text := pages[page-1]
	if page < len(pages) {
		text += "\n" + say("mcpGuidePage", "page", page, "pages", len(pages))
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil
}

// splitPages cuts a text into pages of at most pageBytes, after a line where it can.
func splitPages(text string) (pages []string) {
	for len(text) > pageBytes {
		end := strings.LastIndexByte(text[:pageBytes], '\n') + 1
		if end == 0 {
			end = len(withoutSplitEnd([]byte(text[:pageBytes])))
		}
		pages = append(pages, text[:end])
		text = text[end:]
	}
	return append(pages, text)
}
