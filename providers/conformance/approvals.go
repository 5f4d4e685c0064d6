package conformance

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

// This file checks pauses in cells that call an API.

func testApprovals(t *testing.T, provider *sandbox.Provider) {
	if !provider.Describe().Pauses {
		t.Skip("the provider cannot pause a cell")
	}
	for _, language := range provider.Describe().Languages {
		if language != sandbox.LanguageTypeScript {
			t.Run("only what is approved is sent in "+language.String(), func(t *testing.T) { newShop(t, provider).checkApprovals(language) })
		}
	}
	t.Run("an approved call is answered before the code goes on", func(t *testing.T) { newShop(t, provider).checkAnswersComeFirst() })
	t.Run("the client does the whole exchange", func(t *testing.T) { newShop(t, provider).checkExchange() })
	t.Run("a pause that has lost its box or expired", func(t *testing.T) { newShop(t, provider).checkEndedPauses(provider) })
}

func withRefunds(req sandbox.Request) sandbox.Request {
	req.Grants = []string{"refunds"}
	return req
}

// checkApprovals has a slow API call in flight when the others begin to wait.
func (s *shop) checkApprovals(language sandbox.Language) {
	code := `const refund = (q) => host.post("/data/refund", { n: 1 }, { query: { q }, headers: { "If-Match": "v1" } }).catch((e) => e.code);
const [, ...both] = await Promise.all([host.get("/customers/slow"), refund("a"), refund("b")]);
const spent = [];
for (let i = 0; i < 3; i++) spent.push(await host.get("/customers/1").then(() => "ok", (e) => e.code));
[...both, ...spent].join(" ")`
	if language == sandbox.LanguagePython {
		code = `from concurrent.futures import ThreadPoolExecutor
def attempt(call):
    try: return call()
    except HostError as error: return error.code
def refund(q): return attempt(lambda: host.post("/data/refund", {"n": 1}, query={"q": q}, headers={"If-Match": "v1"}))
with ThreadPoolExecutor() as pool:
    pool.submit(host.get, "/customers/slow")
    both = list(pool.map(refund, "ab"))
" ".join([*both, *[attempt(lambda: host.get("/customers/1") and "ok") for _ in range(3)]])`
	}
	session := s.session("refunds")
	paused := must(session.Run(s.Context(), withRefunds(pausable(language, code))))
	var answers []sandbox.Answer
	var shown []string
	for _, call := range paused.Pending {
		a := call.Approval
		isFirst := strings.HasSuffix(a.Path, "=a")
		answers = append(answers, sandbox.Answer{ID: call.ID, Approved: isFirst, Denied: !isFirst})
		if isFirst {
			shown = append(shown, fmt.Sprintf("%s %s %s %s %s", a.Grant, a.Method, a.Path, a.Headers, a.Body))
		}
	}
	want(s, "what is shown", fmt.Sprint(len(answers), shown), `2 [refunds POST /data/refund?q=a [content-type: application/json if-match: v1] {"n":1}]`)
	want(s, "what was sent before the pause", s.requestsSeen(), "GET /v1/customers/slow")

	// The grant allows five calls, of which three were made before the pause.
	res := must(session.Run(s.Context(), answering(answers...)))
	s.wantValue(res, `'q=a{"n":1} denied ok ok budget'`)
	want(s, "the approved call is in the trace", res.Calls[0].Sent && res.Calls[0].Changes, true)
	lasting := must(session.Run(s.Context(), rewindTo(0))).Lasting
	want(s, "a rewind lists only that call", len(lasting) == 1 && *lasting[0].API == res.Calls[0], true)

	code = "await host.post('/data/refund', {}).catch((e) => e.code)"
	s.wantValue(s.cell(session, sandbox.LanguageJavaScript, code, "refunds"), "'denied'")
	want(s, "refunds", strings.Count(s.requestsSeen(), "POST"), 1)
}

func (s *shop) checkAnswersComeFirst() {
	session := s.session("refunds")
	approved := sandbox.Answer{ID: "1", Approved: true}
	paused := must(session.Run(s.Context(), withRefunds(pausable(sandbox.LanguageJavaScript,
		`await Promise.all(["a", "b"].map((body) => host.post("/data/refund", body)))`))))
	res := must(session.Run(s.Context(), answering(approved, sandbox.Answer{ID: "2", Denied: true})))
	want(s, "a denial beside it", fmt.Sprint(len(paused.Pending), " ", res.Outcome, " ", len(res.Calls)), "2 error 1")
	want(s, "the approved call's status", res.Calls[0].Status, 200)

	const limit = 2 * time.Second
	code := fmt.Sprintf(`await host.post("/data/refund", "c", { signal: AbortSignal.timeout(%d) })`, limit.Milliseconds())
	paused = must(session.Run(s.Context(), withRefunds(pausable(sandbox.LanguageJavaScript, code))))
	want(s, "a call with a timer", paused.Outcome, sandbox.OutcomePaused)
	time.Sleep(limit)
	s.wantValue(must(session.Run(s.Context(), answering(approved))), "'c'")
}

func (s *shop) checkExchange() {
	var asked []string
	tools := client.Tools{
		Functions: map[string]client.Tool{
			"echo":  {Run: func(_ context.Context, call client.ToolCall) (any, error) { return call.Input, nil }},
			"wipe":  {NeedsApproval: true, Run: func(context.Context, client.ToolCall) (any, error) { return "wiped", nil }},
			"leaky": {Run: func(context.Context, client.ToolCall) (any, error) { return nil, fmt.Errorf("with %s", credential) }},
			"frank": {Run: func(context.Context, client.ToolCall) (any, error) {
				return nil, &client.ToolError{Message: "no such order"}
			}},
		},
		Approve: func(_ context.Context, call sandbox.PendingCall) (bool, error) {
			asked = append(asked, call.ID)
			return call.Approval != nil, nil
		},
	}
	session := s.session("refunds")
	cell := must(session.RunWithTools(s.Context(), withRefunds(js(`console.log(await tools.echo(7));
for (const name of ["wipe", "leaky", "frank"]) console.log(await tools[name]().catch((e) => e.message));
await host.post("/data/refund", "x")`)), tools))
	s.wantValue(cell.Last(), "'x'")
	want(s, "the output", cell.Stdout(), "7\ntools.wipe: the call was denied, and was not made\ntools.leaky: the tool failed\ntools.frank: no such order\n")
	want(s, "what was asked", fmt.Sprint(asked), "[2 5]")

	ctx, cancel := context.WithCancel(s.Context())
	tools.Functions["echo"] = client.Tool{Run: func(context.Context, client.ToolCall) (any, error) {
		cancel()
		return 1, nil
	}}
	cell = must(session.RunWithTools(ctx, js("await tools.echo(); 1"), tools))
	want(s, "a cell that is stopped during a tool", cell.Last().Outcome, sandbox.OutcomeInterrupted)

	paused := must(session.Run(s.Context(), pausable(sandbox.LanguageJavaScript, "await tools.echo(1)")))
	first := must(session.ClaimPause(s.Context(), paused.Record.Sequence))
	second := must(session.ClaimPause(s.Context(), paused.Record.Sequence))
	want(s, "two claims", fmt.Sprint(first, second), "true false")
	s.wantValue(must(session.Run(s.Context(), echoing(paused))), "1")
}

func (s *shop) checkEndedPauses(provider *sandbox.Provider) {
	open := func(config sessions.Config) *sessions.Session {
		config.Broker = s.broker
		manager := must(sessions.NewManager(provider, config))
		s.Cleanup(func() { _ = manager.Close() })
		session, _, err := manager.Open(s.Context(), sessions.Options{Owner: "default", Grants: []string{"refunds"}})
		must(0, err)
		res := must(session.Run(s.Context(), withRefunds(pausable(sandbox.LanguageJavaScript,
			"var n = 1; require('fs').writeFileSync('kept', 'yes'); var ticks = setInterval(() => {}, 5); await host.post('/data/refund', 'x'); clearInterval(ticks); n = 2"))))
		s.wantPending(res, "1 refunds POST /data/refund [content-type: text/plain; charset=utf-8] x")
		return session
	}
	approve := answering(sandbox.Answer{ID: "1", Approved: true})

	session := open(sessions.Config{PauseLimit: time.Nanosecond})
	s.wantRefusal("an approval that comes too late", session, approve, sandbox.ReasonRequest)
	s.wantValue(s.cell(session, sandbox.LanguageJavaScript, "await new Promise((done) => setTimeout(done, 20)); n"), "1")

	// With no store, sleep ends a box, unless its provider has checkpoints.
	session = open(sessions.Config{})
	must(0, session.Sleep(s.Context()))
	res := must(session.Run(s.Context(), approve))
	if s.desc.Snapshots || s.desc.Checkpoints {
		want(s, "after sleep", fmt.Sprint(res.Outcome, " ", s.requestsSeen()), "ok POST /v1/data/refund")
		return
	}
	if res.Outcome != sandbox.OutcomeLost || res.State.StateKept || !strings.Contains(res.Error.Message, "no approved API call was sent") {
		s.Errorf("with its box gone, it gave %s, %+v and %+v", res.Outcome, res.Error, res.State)
	}
	want(s, "what reached the API", s.requestsSeen(), "")
	s.wantValue(s.cell(session, sandbox.LanguageJavaScript, "typeof n + require('fs').readFileSync('kept')"), "'undefinedyes'")
}
