package replay

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// difference describes the first way in which two results differ, or is empty if they have the same digest.
func difference(was, now *sandbox.Result) string {
	digested := now.Record
	isFiles := func(s sandbox.Section) bool { return s.Name == "result.files" }
	if !slices.ContainsFunc(was.Record.Sections, isFiles) {
		// The first release listed no files, so a record without them does not say that none changed.
		digested.Sections = slices.DeleteFunc(slices.Clone(digested.Sections), isFiles)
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
	add("the trial", res.Trial)
	add("the count of displays", len(res.Displays))
	for i, display := range res.Displays {
		add(fmt.Sprint("the type of display ", i+1), display.MIMEType)
		all = append(all, field{fmt.Sprint("display ", i+1), display.Data})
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
