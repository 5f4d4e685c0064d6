package mcptool

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file asks the user to approve an API call, through MCP's elicitation.

// maxQuestionBytes bounds a question. A call that does not fit is denied, because no one can approve what they were
// not shown.
const maxQuestionBytes = 8 << 10

// An elicitor asks the user one question, and waits for the answer.
type elicitor func(context.Context, *mcp.ElicitParams) (*mcp.ElicitResult, error)

// canElicit reports whether a client can show a form. One that names no mode can.
func canElicit(capabilities *mcp.ClientCapabilities) bool {
	if capabilities == nil || capabilities.Elicitation == nil {
		return false
	}
	return capabilities.Elicitation.Form != nil || capabilities.Elicitation.URL == nil
}

// questions returns a form for each pending call that can be shown, under that call's ID.
func questions(paused *sandbox.Result) mcp.InputRequestMap {
	forms := mcp.InputRequestMap{}
	for _, call := range paused.Pending {
		message, fits := question(call.Approval)
		if !fits {
			continue
		}
		// The form has a field because some clients accept an empty form without showing it.
		approve := schema{"type": "boolean", "title": "Send this request", "default": false}
		forms[call.ID] = &mcp.ElicitParams{Mode: "form", Message: message, RequestedSchema: object(schema{"approve": approve}, "approve")}
	}
	return forms
}

// question shows exactly the request that would be sent.
func question(a *sandbox.Approval) (_ string, fits bool) {
	if a == nil || len(a.Body) > maxQuestionBytes {
		return "", false
	}
	lines := []string{
		fmt.Sprintf("The model's code wants to send this request to the API %q. It cannot be undone.", a.Grant),
		"",
		visible(a.Method + " " + a.Path),
	}
	for _, header := range a.Headers {
		lines = append(lines, visible(header))
	}
	if len(a.Body) > 0 {
		lines = append(lines, "", visible(string(a.Body)))
	}
	message := strings.Join(lines, "\n")
	return message, len(message) <= maxQuestionBytes
}

// visible returns text that the code chose as one line. If it has line breaks or invisible characters, with which
// it could hide a part of itself or pose as ours, it is quoted.
func visible(text string) string {
	isHidden := func(r rune) bool { return !unicode.IsPrint(r) }
	if !utf8.ValidString(text) || strings.ContainsFunc(text, isHidden) {
		return strconv.Quote(text)
	}
	return text
}

// askEach asks the questions one at a time, in the code's order. One that fails has no response, which denies it.
func askEach(ctx context.Context, elicit elicitor, paused *sandbox.Result, forms mcp.InputRequestMap) mcp.InputResponseMap {
	responses := mcp.InputResponseMap{}
	for _, call := range paused.Pending {
		form, isAsked := forms[call.ID].(*mcp.ElicitParams)
		if !isAsked || ctx.Err() != nil {
			continue
		}
		if response, err := elicit(ctx, form); err == nil {
			responses[call.ID] = response
		}
	}
	return responses
}

// answers approves the calls that the user was shown and said yes to, and denies all others.
func answers(paused *sandbox.Result, responses mcp.InputResponseMap) (all []sandbox.Answer) {
	for _, call := range paused.Pending {
		_, shown := question(call.Approval)
		response, _ := responses[call.ID].(*mcp.ElicitResult)
		approved := shown && response != nil && response.Action == "accept" && response.Content["approve"] == any(true)
		all = append(all, sandbox.Answer{ID: call.ID, Approved: approved, Denied: !approved})
	}
	return all
}

// tooLargeNotice tells the model if some of a cell's calls were denied without a question.
func tooLargeNotice(cell client.Cell) string {
	for _, res := range cell {
		if len(questions(&res)) < len(res.Pending) {
			return say("mcpTooLargeToAsk", "bytes", maxQuestionBytes)
		}
	}
	return ""
}
