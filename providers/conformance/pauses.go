package conformance

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file checks that a cell pauses for the application's tools, and goes on where it stopped.

func pausable(language sandbox.Language, code string) sandbox.Request {
	return sandbox.Request{Language: language, Code: code, Pausable: &sandbox.Pausable{Tools: []string{"echo", "get-user"}}}
}

func answering(answers ...sandbox.Answer) sandbox.Request {
	return sandbox.Request{Resume: &sandbox.Resume{Answers: answers}}
}

var cancelling = sandbox.Request{Resume: &sandbox.Resume{Cancel: true}}

// echoing answers each of a result's tool calls with its own input.
func echoing(paused sandbox.Result) sandbox.Request {
	var answers []sandbox.Answer
	for _, call := range paused.Pending {
		answers = append(answers, sandbox.Answer{ID: call.ID, Output: call.Input})
	}
	return answering(answers...)
}

// wantPending ends the test unless a cell has paused for these calls.
func (s *subject) wantPending(res sandbox.Result, calls ...string) {
	s.Helper()
	var got []string
	for _, call := range res.Pending {
		if a := call.Approval; a != nil {
			got = append(got, fmt.Sprintf("%s %s %s %s %s %s", call.ID, a.Grant, a.Method, a.Path, a.Headers, a.Body))
		} else {
			got = append(got, call.ID+" "+call.Tool+" "+call.Input)
		}
	}
	if res.Outcome != sandbox.OutcomePaused || !slices.Equal(got, calls) || res.Error != nil || !res.State.StateKept {
		s.Fatalf("got %s with %+v, %+v and %.300q, want a pause for %q", res.Outcome, res.Error, res.State, got, calls)
	}
}

// skipUnlessPauses skips a check on a provider that cannot pause.
func (s *subject) skipUnlessPauses() {
	if !s.desc.Pauses {
		s.Skip("the provider cannot pause a cell")
	}
}

const toolsInJavaScript = `var runs = (globalThis.runs ?? 0) + 1;
const timer = new Promise((done) => setTimeout(done, 500, "timer"));
console.log("before");
const first = await tools.echo({ id: 1234567890123456789n });
const failures = await Promise.all([tools["get-user"](), tools.echo(2), tools.missing()].map((call) => call.catch((e) => e.code)));
const all = await Promise.all(Array.from({ length: 100 }, (_, n) => tools.echo({ n })));
console.log("after");
[runs, first.id, ...failures, all.every(({ n }, i) => n === i), await timer].join(" ")`

const toolsInPython = `import subprocess, threading
from concurrent.futures import ThreadPoolExecutor
runs = globals().get("runs", 0) + 1
child = subprocess.Popen(["sh", "-c", "read word; echo $word"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
print("before")
first = tools.echo(id=1234567890123456789)
def code_of(call):
    try: call()
    except ToolError as error: return error.code
together = threading.Barrier(2)
def second(): together.wait(); return tools.echo(2)
def third(): together.wait(); return tools["get-user"]()
with ThreadPoolExecutor(20) as pool:
    failures = [*pool.map(code_of, [third, second]), code_of(tools.missing)]
with ThreadPoolExecutor(20) as pool:
    each = list(pool.map(lambda n: tools.echo(n=n)["n"], range(20)))
print("after")
" ".join(map(str, [runs, first["id"], *failures, str(each == list(range(20))).lower(), child.communicate("timer\n")[0].strip()]))`

// toolsInTurnAndTogether also has a timer, or a child process, that is waiting at each pause.
func toolsInTurnAndTogether(s *subject) {
	s.skipUnlessPauses()
	c := s.open()
	for _, language := range s.desc.Languages {
		code := toolsInJavaScript
		together := 100
		if language == sandbox.LanguagePython {
			code = toolsInPython
			together = 20
		}
		req := pausable(language, code)
		req.Restart = language == sandbox.LanguageTypeScript // It shares JavaScript's interpreter.
		res := c.run(req)
		s.wantPending(res, `1 echo {"id":1234567890123456789}`)
		want(s, "the output so far", res.Stdout.String(), "before\n")

		res = c.run(echoing(res))
		var answers []sandbox.Answer
		for _, call := range res.Pending {
			answer := sandbox.Answer{ID: call.ID, Denied: true}
			if call.Tool == "get-user" {
				answer = sandbox.Answer{ID: call.ID, Error: "no such user"}
			}
			answers = append(answers, answer)
		}
		want(s, "two calls made together", len(answers), 2)

		res = c.run(answering(answers...))
		want(s, "many calls made together", len(res.Pending), together)
		res = c.run(echoing(res))
		s.wantValue(res, "'1 1234567890123456789 tool denied route true timer'")
		want(s, "the rest of the output", res.Stdout.String(), "after\n")
		want(s, "a fresh interpreter", res.State.FreshInterpreter, false)
	}
	s.wantValue(c.run(js("await tools.echo().catch((e) => `${e}`)")), "'ToolError: tools.echo: this cell was given no tools'")
	s.wantRefusal("a fresh sandbox", s.sandbox, pausable(sandbox.LanguageJavaScript, "1"), sandbox.ReasonRequest)
}

func pauseCancelled(s *subject) {
	s.skipUnlessPauses()
	c := s.open()
	for language, code := range map[sandbox.Language]string{
		sandbox.LanguageJavaScript: "var n = 1; require('fs').writeFileSync('made', 'a'); await tools.echo().catch(() => {}); n = 2",
		sandbox.LanguagePython:     "n = 1; open('made', 'w').write('b')\ntry: tools.echo()\nexcept Exception: pass\nn = 2",
	} {
		if !slices.Contains(s.desc.Languages, language) {
			continue
		}
		paused := c.run(pausable(language, code))
		s.wantPending(paused, "1 echo {}")
		want(s, "the files so far", len(paused.Files), 1)

		_, err := c.session.Run(s.Context(), js("n = 3"))
		want(s, "other code is refused", errors.Is(err, sandbox.ErrPaused), true)
		_, _, err = s.source.fork(s.Context(), c.session)
		want(s, "a fork is refused", errors.Is(err, sandbox.ErrPaused), true)
		for what, req := range map[string]sandbox.Request{
			"an answer to another call": answering(sandbox.Answer{ID: "2", Output: "1"}),
			"one answer too many":       answering(sandbox.Answer{ID: "1", Output: "1"}, sandbox.Answer{ID: "1", Output: "2"}),
			"an approval of a tool":     answering(sandbox.Answer{ID: "1", Approved: true}),
			"an output that is no JSON": answering(sandbox.Answer{ID: "1", Output: "{"}),
			"another pause":             {Resume: &sandbox.Resume{Cancel: true, Sequence: paused.Record.Sequence + 1}},
		} {
			s.wantRefusal(what, c.session, req, sandbox.ReasonRequest)
		}
		// Files are not code, and the cell outlasts their coming and going.
		c.run(sandbox.Request{FilesOnly: true, Files: []sandbox.File{{Path: "sent", Content: []byte("c")}}})
		want(s, "a file", string(must(c.session.ReadFile(s.Context(), "sent"))), "c")

		res := c.run(cancelling)
		want(s, "the cancelled cell", fmt.Sprint(res.Outcome, res.State.StateKept), "interrupted true")
		s.wantValue(c.run(sandbox.Request{Language: language, Code: "n"}), "1")
		_, err = c.session.Run(s.Context(), echoing(paused))
		want(s, "a late answer is refused", errors.Is(err, sandbox.ErrPauseNotFound), true)
	}
}

// timeAcrossPauses has a cell whose parts each fit in the time limit, and together do not. The pauses would not
// fit either, if they were charged.
func timeAcrossPauses(s *subject) {
	s.skipUnlessPauses()
	const limit = 1500 * time.Millisecond
	c := s.open()
	c.run(js("1")) // A box may first have to start its interpreter.
	req := pausable(sandbox.LanguageJavaScript, "await tools.echo(); await tools.echo(); for (;;) { await new Promise((done) => setTimeout(done, 400)); await tools.echo() }")
	req.Timeout = limit
	res := c.run(req)
	time.Sleep(limit)
	pauses := 0
	for ; res.Outcome == sandbox.OutcomePaused && pauses < 10; pauses++ {
		res = c.run(echoing(res))
	}
	if !res.TimedOut() || pauses < 2 || pauses > 5 || !strings.Contains(res.Error.Message, "1.5s") {
		s.Errorf("got %s and %+v after %d pauses", res.Outcome, res.Error, pauses)
	}
	s.wantValue(c.run(js("6 * 7")), "42")
}
