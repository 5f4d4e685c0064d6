package mcptool

// These tests run the cases of testdata/golden.json, which say what a model sees.
// ts-extension/test/golden.test.ts runs the same cases on the TypeScript tool.

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plimsoll-sandbox/plimsoll/client"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

type goldenCases struct {
	Guides []struct {
		Name      string
		Languages []string
		Projects  bool
		// Packages are by language. Each is a name, or a name, a space and a version. A supporting one starts with "-".
		Packages                          map[string][]string
		TimeoutMs, MemoryBytes, DiskBytes int64
		Grants                            []sandbox.Grant
		// Sees has the lines of the tool's description.
		Sees []string
	}
	// HandOver is each tool's own line on giving a file to the user. A guide has it in place of {{handOver}}.
	HandOver struct{ SDK, MCP string }
	Inputs   []struct{ Code, Language, DefaultLanguage, Runs, As string }
	Results  []struct {
		Name           string
		MaxOutputBytes int
		Result         goldenResult
		Sees           any
		Images         int
	}
	Conversations []struct {
		Name  string
		Calls []goldenCall
	}
	FloorRefusals []struct {
		Floor                 sandbox.Isolation
		Problem               string
		SDK, MCP, MCPEmbedded string
	}
}

// A goldenCall is one call of a conversation.
type goldenCall struct {
	Code, Language string
	Restart        bool
	// Expired means that the session is gone when the call is made.
	Expired bool
	// Stopped means that the call is cancelled as it runs, so that the model never gets its result.
	Stopped bool
	Result  goldenResult
	Notice  string
	// Error, if set, is the error that the model reads.
	Error string
}

// A goldenResult is a result in short. The outcome is "ok" by default.
type goldenResult struct {
	Outcome               string
	ExitCode              int
	Value, Stdout, Stderr string
	Error                 *sandbox.GuestError
	State                 sandbox.State
	Calls                 []sandbox.BrokeredCall
	Files                 []sandbox.FileChange
	FilesTotal            int64
	// Displays have either Text or Base64. Padding puts that many zeros between two copies of the data.
	// PlainText is the text that goes along with the data.
	Displays []struct {
		MIMEType, Text, PlainText string
		Base64                    []byte
		Padding                   int
	}
}

func readGolden(t *testing.T) (cases goldenCases) {
	decoder := json.NewDecoder(bytes.NewReader(Must(os.ReadFile("testdata/golden.json"))))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&cases); err != nil {
		t.Fatal(err)
	}
	return cases
}

func (g goldenResult) result(sequence uint64) sandbox.Result {
	stream := func(text string) sandbox.Output {
		return sandbox.Output{Head: []byte(text), TotalBytes: int64(len(text))}
	}
	res := sandbox.Result{
		Isolation:  sandbox.IsolationProcess,
		ExitCode:   g.ExitCode,
		Value:      g.Value,
		Stdout:     stream(g.Stdout),
		Stderr:     stream(g.Stderr),
		Error:      g.Error,
		State:      g.State,
		Calls:      g.Calls,
		Files:      g.Files,
		FilesTotal: g.FilesTotal,
		Record:     sandbox.Record{Sequence: sequence, SHA256: "digest"},
	}
	for outcome := sandbox.OutcomeOK; outcome <= sandbox.OutcomeLost; outcome++ {
		if outcome.String() == cmp.Or(g.Outcome, "ok") {
			res.Outcome = outcome
		}
	}
	for _, d := range g.Displays {
		data := append([]byte(d.Text), d.Base64...)
		if d.Padding > 0 {
			data = bytes.Join([][]byte{data, data}, make([]byte, d.Padding))
		}
		res.Displays = append(res.Displays, sandbox.Display{MIMEType: d.MIMEType, Data: data, Text: d.PlainText})
	}
	return res
}

func TestGoldenGuides(t *testing.T) {
	golden := readGolden(t)
	for _, c := range golden.Guides {
		var desc sandbox.Description
		desc.Limits.DefaultTimeout = time.Duration(c.TimeoutMs) * time.Millisecond
		desc.Limits.MemoryBytes = c.MemoryBytes
		desc.Limits.DiskBytes = c.DiskBytes
		desc.Projects = c.Projects
		for _, languageName := range c.Languages {
			language := Must(sandbox.ParseLanguage(languageName))
			desc.Languages = append(desc.Languages, language)
			for _, entry := range c.Packages[languageName] {
				name, version, _ := strings.Cut(entry, " ")
				desc.Packages = append(desc.Packages, sandbox.Package{Language: language, Name: name, Version: version, Supporting: name[0] == '-'})
			}
		}
		got := newGuide(&desc, c.Grants).text
		want := strings.Replace(strings.Join(c.Sees, "\n"), "{{handOver}}", golden.HandOver.MCP, 1)
		if got != want {
			t.Errorf("%s: got\n%s\nwant\n%s", c.Name, got, want)
		}
	}
}

func TestGoldenInputs(t *testing.T) {
	for _, c := range readGolden(t).Inputs {
		arguments := map[string]string{"code": c.Code}
		if c.Language != "" {
			arguments["language"] = c.Language
		}
		req := Must(parseInput(Must(json.Marshal(arguments)), Must(sandbox.ParseLanguage(cmp.Or(c.DefaultLanguage, "javascript"))), nil))
		runs, as := req.Code, req.Language.String()
		if req.Project != nil {
			runs, as = req.Project.Steps[0], "a step"
		}
		if runs != c.Runs || as != c.As {
			t.Errorf("%q runs %q as %s, want %q as %s", c.Code, runs, as, c.Runs, c.As)
		}
	}
}

func TestGoldenResults(t *testing.T) {
	for _, c := range readGolden(t).Results {
		res := c.Result.result(1)
		content := toResult(&answer{result: res, shown: groupDisplays(t.Context(), res.Displays, "")}, presentation{budget: c.MaxOutputBytes}).Content
		text := content[0].(*mcp.TextContent).Text
		var got any
		if err := json.Unmarshal([]byte(text), &got); err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(got, c.Sees) || len(content)-1 != c.Images {
			t.Errorf("%s: got %d images and\n%s\nwant %d and\n%s", c.Name, len(content)-1, text, c.Images, toJSON(c.Sees))
		}
	}
}

// A scriptedBackend is its own session, and answers with the result of its current call.
type scriptedBackend struct {
	Backend
	session
	call     goldenCall
	stop     func()
	sequence uint64
}

func (b *scriptedBackend) open(context.Context, string, string, sandbox.Isolation, client.Access) (session, error) {
	b.call.Expired = false
	b.sequence = 0
	return b, nil
}

func (b *scriptedBackend) find(context.Context, string, string) (session, sandbox.SessionInfo, error) {
	return nil, sandbox.SessionInfo{}, sandbox.ErrSessionNotFound
}

func (b *scriptedBackend) Run(context.Context, sandbox.Request) (sandbox.Result, error) {
	if b.call.Expired {
		return sandbox.Result{}, &sandbox.Refusal{Reason: sandbox.ReasonRequest, Err: sandbox.ErrSessionNotFound}
	}
	if b.call.Stopped {
		b.stop()
	}
	b.sequence++
	return b.call.Result.result(b.sequence), nil
}

func TestGoldenConversations(t *testing.T) {
	for _, c := range readGolden(t).Conversations {
		backend := &scriptedBackend{}
		own := mint("")
		conversation := newConversation(&conversations{config: &Config{Backend: backend}}, own)
		for i, call := range c.Calls {
			ctx, stop := context.WithCancel(t.Context())
			backend.call = call
			backend.stop = stop
			arguments := map[string]any{"code": call.Code, "restart": call.Restart}
			if call.Language != "" {
				arguments["language"] = call.Language
			}
			parsed := Must(parseInput(Must(json.Marshal(arguments)), sandbox.LanguageJavaScript, nil))
			parsed.target = own
			a, err := conversation.run(ctx, parsed)
			res, notice := a.result, a.notice
			stop()
			if got := errorText(res.Error); call.Error != "" && got != call.Error {
				t.Errorf("%s, call %d: got the error %q, want %q", c.Name, i+1, got, call.Error)
			}
			if err != nil || (!call.Stopped && notice != call.Notice) {
				t.Errorf("%s, call %d: got %q and %v, want %q", c.Name, i+1, notice, err, call.Notice)
			}
		}
	}
}

func TestGoldenFloorRefusals(t *testing.T) {
	for _, c := range readGolden(t).FloorRefusals {
		for want, backend := range map[string]Backend{c.MCP: Remote{}, c.MCPEmbedded: Embedded{}} {
			s := &Server{config: Config{Backend: backend, MinimumIsolation: c.Floor}}
			content := s.failure(sandbox.Refuse(sandbox.ReasonIsolation, "%s", c.Problem)).Content
			if got := content[0].(*mcp.TextContent).Text; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
}
