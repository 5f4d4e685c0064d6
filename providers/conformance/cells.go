package conformance

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Each line of these files is a cellCase: cells that run in order in one session.
//
//go:embed *.jsonl
var cellFiles embed.FS

// A cellCase is one line of a .jsonl file in this folder.
type cellCase struct {
	Name, Language string
	// Only, if set, is "wasm" for that provider alone, or "docker" for every provider with boxes.
	Only string
	// Shares means that the case needs neither a new interpreter nor an empty folder, and leaves nothing that
	// would break another case. Where sandboxes are slow to start, such cases run one after another in one
	// session.
	Shares bool
	Cells  []struct {
		Source    cellCode
		Files     map[string][]byte
		TimeoutMs int
		Expect    expectation
	}
}

// cellCode is a cell's code. In JSON it is a string or, for very long code, a list of [text, times] pairs to
// repeat and join.
type cellCode string

func (s *cellCode) UnmarshalJSON(data []byte) error {
	var pairs [][2]any
	if json.Unmarshal(data, &pairs) != nil {
		return json.Unmarshal(data, (*string)(s))
	}
	for _, pair := range pairs {
		*s += cellCode(strings.Repeat(pair[0].(string), int(pair[1].(float64))))
	}
	return nil
}

// An expectation is what a cell's result must be. A field that is left out is not checked, except Outcome,
// whose default is "ok". StdoutHas and ErrorHas are substrings.
type expectation struct {
	Outcome                                     string
	Value, Stdout, Stderr, StdoutHex, ErrorName *string
	StdoutHas, ErrorHas                         string
	Truncated, Fresh                            *bool
	Displays, ExitCode                          *int
}

// cellCases returns the cases that apply to a provider.
func cellCases(t *testing.T, desc sandbox.Description) (cases []cellCase) {
	t.Helper()
	names, _ := fs.Glob(cellFiles, "*")
	for _, name := range names {
		content, _ := cellFiles.ReadFile(name)
		decoder := json.NewDecoder(bytes.NewReader(content))
		decoder.DisallowUnknownFields()
		for decoder.More() {
			var c cellCase
			if err := decoder.Decode(&c); err != nil {
				t.Fatal(name, err)
			}
			language, err := sandbox.ParseLanguage(c.Language)
			if err != nil {
				t.Fatal(name, err)
			}
			forProvider := c.Only == "" || c.Only == desc.Provider || c.Only == "docker" && desc.Projects
			if forProvider && slices.Contains(desc.Languages, language) {
				cases = append(cases, c)
			}
		}
	}
	return cases
}

// afterRollback has, for a case that loses its interpreter, what the next cell must give if a checkpoint undid that.
var afterRollback = map[string]expectation{
	"a dead interpreter is reported and replaced": {Value: new("(True, True)"), Fresh: new(false)},
}

func (c cellCase) run(s *subject) {
	var session *verifiedSession
	if c.Shares && s.shared != nil {
		session = s.joinShared()
	} else {
		session = s.open()
	}
	language, _ := sandbox.ParseLanguage(c.Language)
	// A box from a template has imported matplotlib already. The interpreter that replaces a used one has not.
	// A rollback brings back the hook with which the case stalls that import, so it needs a restart too.
	restart := s.desc.Checkpoints && strings.Contains(c.Name, "first import")
	if restart {
		session.run(sandbox.Request{Language: language, Code: "0"})
	}
	rolledBack := false
	for i, cell := range c.Cells {
		req := sandbox.Request{
			Language: language,
			Code:     string(cell.Source),
			Restart:  restart && (i == 0 || rolledBack),
			Timeout:  time.Duration(cell.TimeoutMs) * time.Millisecond,
		}
		for path, content := range cell.Files {
			req.Files = append(req.Files, sandbox.File{Path: path, Content: content})
		}
		if other, found := afterRollback[c.Name]; found && rolledBack {
			cell.Expect = other
		}
		res := session.run(req)
		cell.Expect.check(s, fmt.Sprintf("cell %d", i+1), res)
		rolledBack = res.State.RolledBack && s.desc.Checkpoints
	}
}

func (e expectation) check(s *subject, cell string, res sandbox.Result) {
	failure := cmp.Or(res.Error, &sandbox.GuestError{})
	want(s, fmt.Sprintf("%s: the outcome, with %+.300v", cell, *failure), res.Outcome.String(), cmp.Or(e.Outcome, "ok"))
	wantIfSet(s, cell+": value", res.Value, e.Value)
	wantIfSet(s, cell+": stdout", res.Stdout.String(), e.Stdout)
	wantIfSet(s, cell+": stderr", res.Stderr.String(), e.Stderr)
	wantIfSet(s, cell+": stdout's bytes", hex.EncodeToString(res.Stdout.Head), e.StdoutHex)
	wantIfSet(s, cell+": the error's name", failure.Name, e.ErrorName)
	wantIfSet(s, cell+": truncated", res.Truncated(), e.Truncated)
	wantIfSet(s, cell+": fresh", res.State.FreshInterpreter, e.Fresh)
	wantIfSet(s, cell+": displays", len(res.Displays), e.Displays)
	wantIfSet(s, cell+": exit code", res.ExitCode, e.ExitCode)
	if !strings.Contains(res.Stdout.String(), e.StdoutHas) {
		s.Errorf("%s: stdout lacks %q: %.300q", cell, e.StdoutHas, res.Stdout)
	}
	if !strings.Contains(failure.Message+"\n"+failure.Stack, e.ErrorHas) {
		s.Errorf("%s: the error lacks %q: %+.600v", cell, e.ErrorHas, *failure)
	}
	if strings.Contains(failure.Stack, "plimsoll") || strings.Contains(failure.Stack, "$hoisted") {
		s.Errorf("%s: the stack shows our own code: %s", cell, failure.Stack)
	}
}

func wantIfSet[T comparable](s *subject, what string, got T, wanted *T) {
	s.Helper()
	if wanted != nil {
		want(s, what, got, *wanted)
	}
}
