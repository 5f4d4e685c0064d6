package conformance

import (
	"fmt"
	"slices"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func project(steps []string, artifacts ...string) sandbox.Request {
	return sandbox.Request{Project: &sandbox.Project{Steps: steps, Artifacts: artifacts}}
}

// hasProjects reports whether the provider runs projects. If it does not, hasProjects checks that it
// refuses one as unsupported.
func (s *subject) hasProjects() bool {
	if s.desc.Projects {
		return true
	}
	_, err := s.sandbox.Run(s.Context(), project([]string{"true"}))
	reason, _ := sandbox.NotDispatchedReason(err)
	want(s, "a project", reason, sandbox.ReasonUnsupported)
	return false
}

// summarizeArtifacts returns "path=content,ok" for each artifact, where ok is false if it could not be
// read.
func summarizeArtifacts(res sandbox.Result) (summary []string) {
	for _, a := range res.Artifacts {
		summary = append(summary, fmt.Sprintf("%s=%s,%t", a.Path, a.Content, a.Problem == ""))
	}
	return summary
}

func projects(s *subject) {
	if !s.hasProjects() {
		return
	}
	req := project([]string{"node src/main.js > ./out/n", "cat out/n; exit 3", "echo never"}, "out/n", "none")
	req.Files = []sandbox.File{
		{Path: "src/main.js", Content: []byte("console.log(require('./lib'))")},
		{Path: "src/lib.js", Content: []byte("module.exports = 42")},
		{Path: "out/.keep"},
	}
	res := s.fresh(req)
	want(s, "a failed step", fmt.Sprint(res.Outcome, res.ExitCode, res.Steps, res.Stdout), "error 3 [{0} {3}] 42\n")
	want(s, "its artifacts", fmt.Sprint(summarizeArtifacts(res)), "[out/n=42\n,true none=,false]")

	c := s.open()
	c.run(js("var n = 1"))
	slow := project([]string{"echo so far > log; sleep 100"}, "log")
	slow.Timeout = 2 * time.Second
	res = c.run(slow)
	want(s, "a timeout", fmt.Sprint(res.Outcome, summarizeArtifacts(res), res.State), "timeout [log=so far\n,true] {false true true false}")
	s.wantValue(c.run(js("n + require('fs').readFileSync('log', 'utf8').length")), "8")
}

// noFileThroughLink checks that reading and writing files never follows a symbolic link or opens a FIFO
// that the guest has made.
func noFileThroughLink(s *subject) {
	if !s.hasProjects() {
		return
	}
	c := s.open()
	names := []string{"link", "folder/passwd", "inner", "fifo"}
	const makeLinks = "echo x > real; echo y > /tmp/aim; ln -s /etc/passwd link; ln -s /etc folder; ln -s real inner; mkfifo fifo; ln -s /tmp/aim aim; ln -s /tmp tmp"
	res := c.run(project([]string{makeLinks}, append(names, "real")...))
	want(s, "artifacts", fmt.Sprint(summarizeArtifacts(res)), "[link=,false folder/passwd=,false inner=,false fifo=,false real=x\n,true]")
	for _, name := range names {
		if content, err := c.session.ReadFile(s.Context(), name); err == nil {
			s.Errorf("%s gave %q", name, content)
		}
	}
	listed, err := c.session.ListFiles(s.Context())
	want(s, "the list", fmt.Sprint(listed, err), "[{real 2}] <nil>")

	_, err = c.session.WriteFiles(s.Context(), sandbox.File{Path: "tmp/aim"})
	reason, _ := sandbox.NotDispatchedReason(err)
	want(s, "writing through a linked folder", reason, sandbox.ReasonRequest)
	write := project([]string{"cat /tmp/aim aim fifo"})
	write.Files = []sandbox.File{{Path: "aim", Content: []byte("1")}, {Path: "fifo", Content: []byte("2")}}
	want(s, "writing over a link and a FIFO", c.run(write).Stdout.String(), "y\n12")
}

func twoInterpreters(s *subject) {
	if !slices.Contains(s.desc.Languages, sandbox.LanguagePython) {
		s.Skip("the provider has no Python")
	}
	c := s.open()
	python := func(code string) sandbox.Result {
		// The timeout is long because pandas is slow to load on a busy machine.
		return c.run(sandbox.Request{Language: sandbox.LanguagePython, Code: code, Timeout: 3 * time.Minute})
	}
	c.run(js("var n = 1; require('fs').writeFileSync('n.csv', 'n\\n2\\n')"))
	first := python("import pandas as pd\ndf = pd.read_csv('n.csv'); df")
	s.wantValue(first, "   n\n0  2")
	want(s, "Python's first cell is fresh", first.State.FreshInterpreter, true)
	want(s, "after its death", python("import os; os._exit(0)").State, sandbox.State{FilesPersist: true})
	back := c.run(js("n"))
	s.wantValue(back, "1")
	want(s, "Node's second cell is fresh", back.State.FreshInterpreter, false)
	want(s, "after a step kills Node", c.run(project([]string{"kill -9 -1"})).State.StateKept, false)
	want(s, "Node's next cell is fresh", c.run(js("1")).State.FreshInterpreter, true)
}
