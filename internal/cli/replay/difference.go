package replay

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// difference describes the first way in which two results differ, or is empty if they have the same digest.
func difference(was, now *sandbox.Result) string {
	now = withCellNumbersOf(was, now)
	digested := now.Record
	// The first release had neither of these, so a record without one does not say that there was nothing for it.
	for _, name := range []string{"result.files", "result.texts"} {
		isNamed := func(s sandbox.Section) bool { return s.Name == name }
		if !slices.ContainsFunc(was.Record.Sections, isNamed) {
			digested.Sections = slices.DeleteFunc(slices.Clone(digested.Sections), isNamed)
		}
	}
	if record.ResultSHA256(was.Record) == record.ResultSHA256(digested) {
		return ""
	}
	before, after := fieldsOf(was), fieldsOf(now)
	for i := range min(len(before), len(after)) {
		a, b := before[i], after[i]
		if !bytes.Equal(a.content, b.content) {
			return contrast(a.name, a.content, b.content)
		}
	}
	return "a part that this release does not know differs"
}

// cellInStack matches the name of a cell in a stack trace.
var cellInStack = regexp.MustCompile(`\bcell-\d+[:"]`)

// withCellNumbersOf returns now with the texts of was, wherever they differ only in the numbers of cells. The first
// release numbered a session's cells, and not all of its calls.
func withCellNumbersOf(was, now *sandbox.Result) *sandbox.Result {
	renumbered := func(a, b string) bool {
		return a != b && cellInStack.ReplaceAllString(a, "cell") == cellInStack.ReplaceAllString(b, "cell")
	}
	changed := *now
	if was.Error != nil && now.Error != nil && renumbered(was.Error.Stack, now.Error.Stack) {
		changed.Error = &sandbox.GuestError{Name: now.Error.Name, Message: now.Error.Message, Stack: was.Error.Stack}
	}
	if renumbered(was.Value, now.Value) {
		changed.Value = was.Value
	}
	if !was.Truncated() && renumbered(string(was.Stdout.Head), string(now.Stdout.Head)) {
		changed.Stdout = was.Stdout
	}
	if !was.Truncated() && renumbered(string(was.Stderr.Head), string(now.Stderr.Head)) {
		changed.Stderr = was.Stderr
	}
	if reflect.DeepEqual(&changed, now) {
		return now
	}
	changed.Record = record.Seal(&sandbox.Request{}, &changed, record.Chain{})
	return &changed
}

// A field is one thing in a result that can differ, under the name that a report gives it.
type field struct {
	name    string
	content []byte
}

// fieldsOf lists what a result holds. Each list's length comes before its items, so the fields of two results
// line up until the first that differs.
func fieldsOf(res *sandbox.Result) (all []field) {
	add := func(name string, value any) { all = append(all, field{name, fmt.Appendf(nil, "%+v", value)}) }
	add("the outcome", res.Outcome)
	for i, output := range []sandbox.Output{res.Stdout, res.Stderr} {
		name := []string{"stdout", "stderr"}[i]
		add(name, output.String())
		add("the hash of "+name, output.SHA256)
	}
	add("the value", res.Value)
	add("the error", res.Error)
	add("the exit code", res.ExitCode)
	add("the steps", res.Steps)
	add("the API calls", res.Calls)
	add("the count of API calls", res.CallsTotal)
	pending, _ := json.Marshal(res.Pending) // It has only text and bytes.
	all = append(all, field{"the pending calls", pending})
	lasting, _ := json.Marshal(res.Lasting) // It has only text and numbers.
	all = append(all, field{"the calls that could not be undone", lasting})
	add("the trial", res.Trial)
	add("the count of displays", len(res.Displays))
	for i, display := range res.Displays {
		add(fmt.Sprint("the type of display ", i+1), display.MIMEType)
		all = append(all, field{fmt.Sprint("display ", i+1), display.Data})
		add(fmt.Sprint("the text of display ", i+1), display.Text)
	}
	add("the count of artifacts", len(res.Artifacts))
	for _, artifact := range res.Artifacts {
		add(fmt.Sprintf("the problem with %q", artifact.Path), artifact.Problem)
		all = append(all, field{fmt.Sprintf("the artifact %q", artifact.Path), artifact.Content})
	}
	add("the changed files", res.Files)
	return all
}

// contrast quotes two versions of a field, around the first byte at which they differ.
func contrast(name string, was, now []byte) string {
	const lead, width = 20, 70
	at := 0
	for at < min(len(was), len(now)) && was[at] == now[at] {
		at++
	}
	from := max(0, at-lead)
	around := func(content []byte) []byte { return content[from:min(len(content), from+width)] }
	return fmt.Sprintf("%s differs from byte %d\n  signed: %q\n  now:    %q", name, at, around(was), around(now))
}
