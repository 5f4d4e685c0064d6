//go:build compat && unix

package compat

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// setUpFiles gives the daemon a callers file that the release made, and a grants file of its time.
func (u *user) setUpFiles(released tree) *client.Client {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/orders/large" {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"id":1234567890123456789}`)
			return
		}
		fmt.Fprint(w, r.Header.Get("Authorization") == "Bearer a-credential")
	}))
	u.Cleanup(api.Close)
	grants := u.write("grants.yaml", `grants:
  crm:
    base_url: `+api.URL+`
    callers: [app]
    allow_in_sessions: true
    credential: { env: CRM_TOKEN }
    routes: [{ method: GET, path: "/orders/{id}" }]
`)
	token := u.run(released.program("plimsoll"), "callers", "create", "app", "--file", "callers.yaml")
	u.daemon.Env = append(u.daemon.Env, "PLIMSOLL_TOKEN=", "PLIMSOLL_CALLERS_FILE="+u.dir+"/callers.yaml",
		"PLIMSOLL_GRANTS_FILE="+grants, "CRM_TOKEN=a-credential")
	c := Must(client.New(client.Config{URL: u.daemon.URL, Token: token, Reconnect: 2 * time.Minute}))
	u.Cleanup(func() { _ = c.Close() })
	return c
}

func TestStoredSessions(t *testing.T) {
	for name, settings := range map[string]func(*testing.T) []string{
		"SQLite": func(*testing.T) []string { return nil },
		"PostgreSQL": func(t *testing.T) []string {
			return []string{"PLIMSOLL_STATE_DIR=", "PLIMSOLL_DATABASE_URL=" + NewPostgres(t).URL}
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachRelease(t, func(u *user, released tree) {
				u.daemon.Env = append(u.daemon.Env, settings(u.T)...)
				testStoredSession(u, released)
			})
		})
	}
}

func testStoredSession(u *user, released tree) {
	ctx := u.Context()
	c := u.setUpFiles(released)
	u.startDaemon(released)
	options := client.SessionOptions{Key: "chat", Grants: []string{"crm"}}
	session := Must(c.OpenSession(ctx, options))
	Must(session.WriteFiles(ctx, sandbox.File{Path: "data/n.txt", Content: []byte("6")}))
	first := JS("const fs = require('fs'); var runs = (globalThis.runs ?? 0) + 1; const times = (k) => k * fs.readFileSync('data/n.txt', 'utf8')")
	first.ID = "first"
	before := Must(session.Run(ctx, first))
	Must(session.Fork(ctx, "fork"))
	u.daemon.Stop()

	u.startDaemon(today)
	session = Must(c.OpenSession(ctx, options))
	if again := Must(session.Run(ctx, first)); again.Record.SHA256 != before.Record.SHA256 {
		u.Error("a repeated request ID did not get its stored answer")
	}
	// The session goes on with the release's built-ins, which must still work with today's host.
	for code, want := range map[string]string{
		"[times(7), runs].join()":                                          "'42,1'",
		"await host.get('/orders/1')":                                      "'true'",
		"(1234.5).toLocaleString('de-DE')":                                 "'1.234,5'",
		"new URL('../b', 'https://a.test/x/y').href":                       "'https://a.test/b'",
		"await new Promise((done) => setTimeout(done, 1, 5))":              "5",
		"require('crypto').createHash('sha256').digest('hex').slice(0, 8)": "'e3b0c442'",
	} {
		req := JS(code)
		req.Grants = options.Grants
		if res := Must(session.Run(ctx, req)); res.Value != want || res.State.FreshInterpreter {
			u.Errorf("%s gave %s, %+v, %+v", code, res.Value, res.Error, res.State)
		}
	}
	chain := record.NewChain(session.ID())
	for _, rec := range Must(session.Records(ctx)) {
		Must(0, chain.Append(rec))
	}
	if chain.Sequence != 8 {
		u.Error("the chain has this many records:", chain.Sequence)
	}
	// The state that the release left is the first that can be gone back to.
	Value(u, session, "runs++; fs.writeFileSync('data/n.txt', '0')")
	Must(session.Rewind(ctx, sandbox.Rewind{ToSequence: before.Record.Sequence}))
	u.want(Value(u, session, "[times(7), runs].join()"), "'42,1'")
	u.want(Value(u, Must(c.OpenSession(ctx, client.SessionOptions{Key: "fork"})), "times(2)"), "12")
	// Today's rewriter must work with the runtime that the session began with.
	const imports = "import { sep } from 'node:path'; let k = 1; k++; sep + k"
	u.want(Value(u, Must(c.OpenSession(ctx, client.SessionOptions{Key: "fork"})), imports), "'/2'")
	old := Must(c.OpenSession(ctx, client.SessionOptions{Key: "fork"}))
	sum := JS("require('lodash').sum([1, 2])")
	if res := Must(old.Run(ctx, sum)); res.Error == nil || !strings.Contains(res.Error.Message, "restart") {
		u.Errorf("a package in an old session gave %q and %+v", res.Value, res.Error)
	}
	// Its client would round a large integer, so it is refused one.
	large := JS("(await host.get('/orders/large')).id")
	large.Grants = options.Grants
	if res := Must(old.Run(ctx, large)); res.Error == nil || !strings.Contains(res.Error.Message, "restart") {
		u.Errorf("a large integer in an old session gave %q and %+v", res.Value, res.Error)
	}
	sum.Restart = true
	u.want(Must(old.Run(ctx, sum)).Value, "3")
	u.want(Must(old.Run(ctx, large)).Value, "1234567890123456789n")
}

// An upgrade may cost a box its variables, but never its files, and the flags must say which.
func TestAStoredSessionInABox(t *testing.T) {
	eachRelease(t, func(u *user, released tree) {
		u.daemon.Env = append(u.daemon.Env, "SANDBOX_PROVIDER=docker", "PLIMSOLL_POOL_SIZE=0", "DOCKER_HOST="+DockerHost(u))
		// An image belongs to its release, as its supervisor speaks that release's protocol.
		image := "plimsoll/sandbox:" + filepath.Base(string(released))
		u.run(released.path("docker/build-image.sh"), "--tag", image, "--build-arg", "BASE=plimsoll/base", "--network", "none", "--quiet")
		u.daemon.Env = append(u.daemon.Env, "SANDBOX_DOCKER_IMAGE="+image)
		u.startDaemon(released)
		session := Must(u.daemon.Client().OpenSession(u.Context(), client.SessionOptions{Key: "chat"}))
		Value(u, session, "var n = 1; require('fs').writeFileSync('a', 'saved')")
		u.daemon.Stop()

		u.daemon.Env = append(u.daemon.Env, "SANDBOX_DOCKER_IMAGE=")
		u.startDaemon(today)
		res := Must(session.Run(u.Context(), JS("typeof n + ' ' + require('fs').readFileSync('a')")))
		want := "'number saved'"
		if res.State.FreshInterpreter {
			want = "'undefined saved'"
		}
		u.want(res.Value, want)
		Must(0, session.Close(u.Context()))
		u.daemon.Stop()
	})
}

func TestBundles(t *testing.T) {
	eachRelease(t, func(u *user, released tree) {
		u.startDaemon(released)
		sign := released.program("plimsoll-attest")
		u.run(sign, "keygen", "my.key")
		u.run(sign, "run", "--key", "my.key", "--bundle", "runs.jsonl", "--seed", "7", "-e", "console.log(crypto.randomUUID()); [Math.random(), new Date()]")
		u.run(released.program("plimsoll"), "run", "--session", "a", "--seed", "1", "-l", "typescript", "-e", "let n: number = Math.random(); require('fs').writeFileSync('n', `${n}`); n")
		u.run(released.program("plimsoll"), "sessions", "fork", "a", "b")
		u.run(released.program("plimsoll"), "run", "--session", "b", "-e", "console.table([{ n }]); new Map([[n, 1n]])")
		u.run(sign, "sign", "--key", "my.key", "--bundle", "runs.jsonl", "--session", "b")
		u.runIn(string(released), "go", "run", "-trimpath", today.path("internal/dev/compat/testdata/signtrial.go"), u.dir+"/my.key", u.dir+"/runs.jsonl")
		u.daemon.Stop()

		u.startDaemon(today)
		u.want(u.run(today.program("plimsoll-attest"), "verify", "--key", "my.key.pub", "runs.jsonl"), "verified: 4")
		u.want(u.run(today.program("plimsoll-attest"), "replay", "--key", "my.key.pub", "runs.jsonl"), "4 the same, 0 skipped")
	})
}
