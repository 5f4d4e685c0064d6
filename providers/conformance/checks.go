package conformance

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file lists the checks, and has those about single calls, limits and interruptions.

// sessionlessChecks open no session, so [RunDurable] has no need to repeat them.
var sessionlessChecks = []check{
	{"a result has its tier and evidence", tierAndEvidence},
	{"a request past a limit is refused", pastLimits},
	{"output is cut and hashed whole", truncatedOutput},
	{"the clock is real and randomness is fresh", clockAndRandom},
	{"a table comes with its text", tableText},
}

// hostChecks replace the broker with a [fakeHost]. They need the backend itself, so they cannot run on a
// daemon.
var hostChecks = []check{
	{"JavaScript calls the host", javaScriptClient},
	{"calls to the host end with their cell", javaScriptCallsEnd},
	{"Python calls the host", pythonClient},
	{"a project's steps call the host", projectClients},
}

// sessionChecks use sessions, so [RunDurable] repeats them with sleeps and restarts between the calls.
var sessionChecks = []check{
	{"below the floor nothing runs", belowFloor},
	{"sandboxes share nothing", nothingShared},
	{"the state flags are true", stateFlags},
	{"guest failure is a result", guestFailure},
	{"a timeout keeps state and output", timeoutKeepsState},
	{"cancelling interrupts and leaves a record", cancelInterrupts},
	{"a stalled reader does not hold the sandbox", stalledReader},
	{"files are written, listed and read", sessionFiles},
	{"a large file goes in and out in parts", largeFile},
	{"a result lists the files that changed", changedFiles},
	{"a full disk is an ordinary error", fullDisk},
	{"projects run their steps and return artifacts", projects},
	{"no file goes in or out through a link", noFileThroughLink},
	{"interpreters share files and nothing else", twoInterpreters},
	{"a restart loses the variables and keeps the files", restarts},
	{"a workbook is totalled, charted and written", workbook},
	{"a fork is an independent copy", forks},
	{"a rewind is exact, or says that it is not", rewinds},
	{"a rewind ends a pause, and lists the tools that ran", rewindsPastTools},
	{"a cell pauses for tools, in turn and together", toolsInTurnAndTogether},
	{"a pause can be cancelled, and keeps other code out", pauseCancelled},
	{"running time adds up across pauses", timeAcrossPauses},
}

func tierAndEvidence(s *subject) {
	desc := s.desc
	res := s.fresh(js("console.log(6 * 7); console.error('e'); 1 + 1"))
	s.wantValue(res, "2")
	want(s, "stdout", res.Stdout.String(), "42\n")
	want(s, "stderr", res.Stderr.String(), "e\n")
	want(s, "provider", res.Provider, desc.Provider)
	want(s, "isolation", res.Isolation, desc.Isolation)
	want(s, "state", res.State, sandbox.State{FreshInterpreter: true})
	if !strings.HasPrefix(res.Evidence.Digest, "sha256:") || len(res.Evidence.Facts) == 0 || res.Duration <= 0 {
		s.Errorf("got the evidence %+v and the duration %s", res.Evidence, res.Duration)
	}
}

func belowFloor(s *subject) {
	c := s.open()
	tier := s.desc.Isolation
	req := js("globalThis.ran = true")
	for req.MinimumIsolation = tier + 1; req.MinimumIsolation <= sandbox.IsolationVM; req.MinimumIsolation++ {
		if _, err := c.session.Run(s.Context(), req); !errors.Is(err, sandbox.ErrInsufficientIsolation) {
			s.Errorf("floor %s: got %v", req.MinimumIsolation, err)
		}
	}
	s.wantValue(c.run(js("'ran' in globalThis")), "false")
	req.MinimumIsolation = tier
	s.wantValue(c.run(req), "true")
}

func pastLimits(s *subject) {
	limits := s.desc.Limits
	atLimit := strings.Repeat(" ", int(limits.SourceBytes)-1) + "1"
	s.wantValue(s.fresh(js(atLimit)), "1")
	slow := js("1")
	large := js("1")
	slow.Timeout = limits.MaxTimeout + time.Millisecond
	large.Files = []sandbox.File{{Path: "a", Content: make([]byte, limits.FileBytes+1)}}
	requests := map[string]sandbox.Request{
		"source limit":    js(atLimit + " "),
		"time limit":      slow,
		"file size limit": large,
	}
	for words, req := range requests {
		_, err := s.sandbox.Run(s.Context(), req)
		if reason, _ := sandbox.NotDispatchedReason(err); reason != sandbox.ReasonRequest || !strings.Contains(err.Error(), words) {
			s.Errorf("got %v, want a refusal that names the %s", err, words)
		}
	}
}

func nothingShared(s *subject) {
	const mark = "globalThis.mark = 1; Array.prototype.mark = 2; 0"
	const look = "'mark' in globalThis || 'mark' in []"
	a, b := s.open(), s.open()
	s.wantValue(a.run(js(mark)), "0")
	s.wantValue(s.fresh(js(mark)), "0")
	s.wantValue(s.fresh(js(look)), "false")
	s.wantValue(b.run(js(look)), "false")
	s.wantValue(a.run(js(look)), "true")
}

func stateFlags(s *subject) {
	c := s.open()
	want(s, "first", c.run(js("var n = 20")).State, sandbox.State{FreshInterpreter: true, StateKept: true, FilesPersist: true})
	second := c.run(js("n + 1"))
	s.wantValue(second, "21")
	want(s, "second", second.State, sandbox.State{StateKept: true, FilesPersist: true})
}

func guestFailure(s *subject) {
	c := s.open()
	res := c.run(js(`var n = 1; console.log("so far"); throw new TypeError("bad \ud800")`))
	want(s, "outcome", res.Outcome, sandbox.OutcomeError)
	want(s, "exit code", res.ExitCode, 1)
	want(s, "stdout", res.Stdout.String(), "so far\n")
	if res.Error == nil || res.Error.Name != "TypeError" || res.Error.Message != "bad \uFFFD" {
		s.Errorf("got the error %+v", res.Error)
	}
	s.wantValue(c.run(js("n")), "1")
	// Code must not be able to fake an outcome by throwing an error that looks like the engine's.
	fake := c.run(js("throw Object.assign(new Error('out of memory'), { name: 'InternalError' })"))
	want(s, "a faked outcome", fake.Outcome, sandbox.OutcomeError)
}

func truncatedOutput(s *subject) {
	whole := "START\n" + strings.Repeat(strings.Repeat("é", 999)+"\n", 1500) + "END\n"
	var streamed strings.Builder
	req := js("console.log('START'); for (let i = 0; i < 1500; i++) console.log('é'.repeat(999)); console.log('END')")
	req.OnOutput = func(chunk sandbox.Chunk) { streamed.Write(chunk.Data) }
	out := s.fresh(req).Stdout
	want(s, "truncated", out.Truncated(), true)
	want(s, "total", out.TotalBytes, int64(len(whole)))
	want(s, "kept", int64(len(out.Head)+len(out.Tail)), s.desc.Limits.OutputBytes)
	want(s, "hash", out.SHA256, record.Hash([]byte(whole)))
	want(s, "head and tail", strings.HasPrefix(whole, string(out.Head)) && strings.HasSuffix(whole, string(out.Tail)), true)
	want(s, "streamed", streamed.String() == whole, true)
}

func clockAndRandom(s *subject) {
	seen := map[string]bool{}
	for range 3 {
		seen[s.fresh(js("Math.random()")).Value] = true
	}
	want(s, "distinct random numbers", len(seen), 3)
	now, err := time.Parse("'"+time.RFC3339+"'", s.fresh(js("new Date().toISOString()")).Value)
	if err != nil || time.Since(now).Abs() > time.Minute {
		s.Errorf("the guest's time is %v (%v)", now, err)
	}
}

func timeoutKeepsState(s *subject) {
	c := s.open()
	c.run(js("var keep = 3"))
	req := js("console.log('before'); for (;;) try { for (;;); } catch {}")
	req.Timeout = 500 * time.Millisecond
	res := c.run(req)
	want(s, "timed out", res.TimedOut(), true)
	want(s, "exit code", res.ExitCode, 124)
	want(s, "the interpreter stopped in time to be kept", res.State.StateKept, true)
	want(s, "stdout", res.Stdout.String(), "before\n")
	s.wantValue(c.run(js("keep")), "3")
}

func cancelInterrupts(s *subject) {
	c := s.open()
	c.run(js("var keep = 3"))
	ctx, stop := context.WithCancel(s.Context())
	defer stop()
	req := js("console.log('running'); for (;;);")
	req.OnOutput = func(sandbox.Chunk) { stop() }
	res := c.runContext(ctx, req)
	want(s, "outcome", res.Outcome, sandbox.OutcomeInterrupted)
	want(s, "stdout", res.Stdout.String(), "running\n")
	s.wantValue(c.run(js("keep")), "3")
}

// stalledReader checks that a client which stops reading the live output does not block the session. It
// misses some of the stream instead, and the record says what it got.
func stalledReader(s *subject) {
	c := s.open()
	var streamed []byte
	var next sandbox.Result
	req := js(`const line = Array.from({ length: 15e3 }, () => Math.random().toString(36).slice(2)).join('') // It does not compress.
		for (var i = 0; i < 200; i++) console.log(line)`)
	req.Timeout = s.desc.Limits.MaxTimeout
	req.OnOutput = func(chunk sandbox.Chunk) {
		if streamed == nil {
			// The reader is stuck until the session has answered its next call.
			next, _ = must(c.source.find(s.Context(), c.session)).Run(s.Context(), js("i"))
		}
		streamed = append(streamed, chunk.Data...)
	}
	res := c.run(req)
	s.wantValue(next, "200")
	if res.Streamed == nil || res.Streamed.StdoutSHA256 != record.Hash(streamed) || int64(len(streamed)) >= res.Stdout.TotalBytes {
		s.Errorf("%d of %d bytes were streamed, and the record says %+v", len(streamed), res.Stdout.TotalBytes, res.Streamed)
	}
}
