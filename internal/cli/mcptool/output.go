package mcptool

import (
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// output is what the model reads of a call. It is sent both as text and as the structured result,
// because a client may give the model either. So it must not hold the data of displays.
type output struct {
	Sandbox          string        `json:"sandbox,omitempty"`
	Outcome          string        `json:"outcome"`
	ExitCode         int           `json:"exitCode"`
	Value            string        `json:"value,omitempty"`
	Stdout           string        `json:"stdout,omitempty"`
	Stderr           string        `json:"stderr,omitempty"`
	Error            string        `json:"error,omitempty"`
	Displayed        string        `json:"displayed,omitempty"`
	Truncated        bool          `json:"truncated"`
	Files            []changedFile `json:"files,omitempty"`
	FilesOmitted     int64         `json:"filesOmitted,omitempty"`
	APIChanges       *apiChanges   `json:"apiChanges,omitempty"`
	Notice           string        `json:"notice,omitempty"`
	FreshInterpreter bool          `json:"freshInterpreter"`
	StateKept        bool          `json:"stateKept"`
	FilesPersist     bool          `json:"filesPersist"`
	RolledBack       bool          `json:"rolledBack"`
	Isolation        string        `json:"isolation"`
	RecordSHA256     string        `json:"recordSha256"`
	DisplaysOmitted  int           `json:"displaysOmitted,omitempty"`
	Displays         []string      `json:"displays,omitempty"`
}

func outputSchema() schema {
	lines := func(description string) schema {
		return schema{"type": "array", "items": schema{"type": "string"}, "description": description}
	}
	return closed(object(schema{
		"outcome":   field("string", "ok, error, timeout, out_of_memory, interrupted or lost."),
		"exitCode":  field("integer", "Zero for success."),
		"value":     field("string", "The last expression, printed."),
		"stdout":    field("string", "Standard output."),
		"stderr":    field("string", "Standard error."),
		"error":     field("string", "Why the code failed."),
		"displayed": field("string", "The displays that are text."),
		"truncated": field("boolean", "Whether any text was cut."),
		"files": schema{
			"type":        "array",
			"description": "The first files that the code made, changed or removed.",
			"items": object(schema{
				"path":    field("string", "Its path in the work directory."),
				"size":    field("integer", "Its size in bytes."),
				"removed": field("boolean", "It is no longer there."),
			}, "path"),
		},
		"filesOmitted": field("integer", "How many more such files there were."),
		"apiChanges": object(schema{
			"warning": field("string", "Says that code which did not end well had changed data through an API."),
			"calls":   lines("Those calls, in order."),
			"omitted": field("integer", "How many more did not fit."),
		}, "warning", "calls"),
		"notice":           field("string", "What happened to the sandbox, or between calls."),
		"freshInterpreter": field("boolean", "The call started with no earlier variables."),
		"stateKept":        field("boolean", "The variables are there for the next call."),
		"filesPersist":     field("boolean", "The files are there for the next call."),
		"rolledBack":       field("boolean", "This call's changes were undone."),
		"isolation":        field("string", "The tier that the code ran at: process, container, kernel or vm."),
		"recordSha256":     field("string", "The digest of the call's receipt."),
		"displays":         lines("The type and size of each of the first displays."),
		"displaysOmitted":  field("integer", "How many more displays there were."),
	}, "outcome", "exitCode", "truncated", "freshInterpreter", "stateKept", "filesPersist", "rolledBack", "isolation", "recordSha256"))
}

// A presentation is what a result needs besides the sandbox's answer.
type presentation struct {
	// budget is how many bytes its texts take at most, in all.
	budget int
	// handle is empty if the model is not to know one.
	handle string
	// links reports whether the client can take links to resources.
	links bool
	// keepStructured reports whether a result that has pictures has structured content too.
	keepStructured bool
}

// toResult makes the tool's result. It never sets IsError, because code that failed has a result like any other.
func toResult(a *answer, how presentation) *mcp.CallToolResult {
	res := &a.result
	shown := a.shown
	files := changedFiles(res)
	budget := how.budget
	out := output{
		Sandbox:          how.handle,
		Files:            files,
		FilesOmitted:     res.FilesTotal - int64(len(files)),
		Outcome:          res.Outcome.String(),
		ExitCode:         res.ExitCode,
		Notice:           a.notice,
		FreshInterpreter: res.State.FreshInterpreter,
		StateKept:        res.State.StateKept,
		FilesPersist:     res.State.FilesPersist,
		RolledBack:       res.State.RolledBack,
		Isolation:        res.Isolation.String(),
		RecordSHA256:     res.Record.SHA256,
		DisplaysOmitted:  len(res.Displays) - len(shown.lines),
		Displays:         shown.lines,
	}
	if res.Outcome != sandbox.OutcomeOK || res.State.RolledBack {
		changes, spent := changesOf(res, budget/4)
		out.APIChanges = changes
		budget -= spent
	}
	out.Truncated = shareBudget(budget,
		share{&out.Value, asOutput(res.Value)},
		share{&out.Stdout, res.Stdout},
		share{&out.Stderr, res.Stderr},
		share{&out.Error, asOutput(errorText(res.Error))},
		share{&out.Displayed, asOutput(displayText(res.Displays))})

	meta := mcp.Meta{
		"plimsoll/sessionSha256": res.Record.SessionSHA256,
		"plimsoll/sequence":      res.Record.Sequence,
	}
	if len(shown.others) > 0 {
		meta["plimsoll/displays"] = shown.others
	}
	result := &mcp.CallToolResult{
		Meta:    meta,
		Content: append([]mcp.Content{&mcp.TextContent{Text: toJSON(out)}}, shown.images...),
	}
	// Some clients give a model only the structured content if there is any, and so drop the pictures.
	if len(shown.images) == 0 || how.keepStructured {
		result.StructuredContent = out
	}
	if how.links {
		result.Content = append(result.Content, resourceLinks(a, files, how.handle)...)
	}
	return result
}

// resourceLinks links to the files that a call made or changed, and to the pictures that the model did not get as they are.
func resourceLinks(a *answer, files []changedFile, handle string) (links []mcp.Content) {
	for _, file := range files {
		if !file.Removed {
			links = append(links, &mcp.ResourceLink{URI: fileURI(handle, file.Path), Name: file.Path, Size: file.Size})
		}
	}
	places := displayPlaces(a.cell)
	for _, index := range a.shown.originals {
		original := a.result.Displays[index]
		links = append(links, &mcp.ResourceLink{
			URI:         resourceURI(handle, places[index]),
			Name:        fmt.Sprintf("display-%d.%s", index+1, strings.TrimPrefix(original.MIMEType, "image/")),
			MIMEType:    original.MIMEType,
			Size:        new(int64(len(original.Data))),
			Annotations: &mcp.Annotations{Audience: []mcp.Role{"user"}},
		})
	}
	return links
}

func errorText(e *sandbox.GuestError) string {
	if e == nil {
		return ""
	}
	summary := joinNonEmpty(": ", e.Name, e.Message)
	// Some engines repeat the summary in the stack, and some do not.
	if strings.Contains(e.Stack, summary) {
		return e.Stack
	}
	return strings.TrimRight(summary+"\n"+e.Stack, " \t\r\n")
}
