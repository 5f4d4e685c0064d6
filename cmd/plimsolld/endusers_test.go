package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/attest"
	"github.com/plimsoll-sandbox/plimsoll/client"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A tenantAPI answers with who it takes its caller for: a token's last word, the user and the path.
type tenantAPI struct {
	// hanging gets a value when a call of /hang arrives, which is never answered.
	hanging chan struct{}
}

func newTenantAPI(t *testing.T, d *Daemon) *tenantAPI {
	t.Helper()
	api := &tenantAPI{hanging: make(chan struct{}, 1)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		token := req.Header.Get("Authorization")
		w.Header().Set("Content-Type", "text/plain")
		switch req.URL.Path {
		case "/hang":
			_, _ = io.Copy(io.Discard, req.Body)
			api.hanging <- struct{}{}
			<-req.Context().Done()
		case "/echo":
			_, _ = io.WriteString(w, strings.Repeat("row\n", 200_000)+token)
		default:
			_, _ = fmt.Fprint(w, token[strings.LastIndex(token, "-")+1:], " ", req.Header.Get("X-User"), " ", req.URL.Path)
		}
	}))
	t.Cleanup(server.Close)
	grants := filepath.Join(t.TempDir(), "grants.yaml")
	Must(0, os.WriteFile(grants, fmt.Appendf(nil, `grants:
  crm:
    base_url: %[1]s
    callers: [default]
    allow_in_sessions: true
    credential: { from_request: true }
    bind: { headers: { X-User: user }, params: { org: tenant } }
    routes: [{ method: GET, path: "/orgs/{org}" }, { method: GET, path: /echo }, { method: POST, path: /hang }]
  shared:
    base_url: %[1]s
    callers: [default]
    allow_in_sessions: true
    credential: { env: API_TOKEN }
    bind: { headers: { X-User: user } }
    routes: [{ method: GET, path: /shared }]
`, server.URL), 0o600))
	d.Env = append(d.Env, "PLIMSOLL_GRANTS_FILE="+grants, "API_TOKEN=the-token-of-the-operator")
	return api
}

const whoAmI = "await host.get('/orgs/{org}')"

func TestASessionActsAsItsUser(t *testing.T) {
	d := NewDaemon(t)
	newTenantAPI(t, d)
	d.Start()
	ctx, c := t.Context(), d.Client()
	access := client.Access{
		Grants:      []string{"crm", "shared"},
		Attributes:  map[string]string{"tenant": "acme"},
		Credentials: sandbox.Credentials{"crm": "a-token-for-ann-first"},
	}
	var down error
	options := client.SessionOptions{Key: "chat", User: "ann", Access: func(context.Context, string) (client.Access, error) { return access, down }}
	session := Must(c.OpenSession(ctx, options))
	want := func(runner sandbox.Runner, code, value string) {
		t.Helper()
		if got := Value(t, runner, code); got != value {
			t.Errorf("%s gave %s, want %s", code, got, value)
		}
	}
	want(session, whoAmI, "'first ann /orgs/acme'")

	// A restart and a fork keep the attributes, and each call brings the newest token.
	d.Kill()
	d.Start()
	access.Credentials = sandbox.Credentials{"crm": "a-token-for-ann-second"}
	want(Must(session.Fork(ctx, "")), whoAmI, "'second ann /orgs/acme'")
	repeated := JS(whoAmI)
	repeated.ID = "once"
	first := Must(session.Run(ctx, repeated))
	access.Credentials = sandbox.Credentials{"crm": "a-token-for-ann-third"}
	if again := Must(session.Run(ctx, repeated)); again.Record.SHA256 != first.Record.SHA256 {
		t.Error("a repeat with a newer credential ran again")
	}

	good := access
	for words, edit := range map[string]func(){
		"other attributes":      func() { access.Attributes = map[string]string{"tenant": "evil"} },
		"they cannot change":    func() { access.Attributes = nil },
		"have none for it":      func() { access.Credentials = nil },
		"which takes none":      func() { access.Credentials = sandbox.Credentials{"crm": "a", "shared": "b"} },
		"the directory is down": func() { down = errors.New("the directory is down") },
	} {
		edit()
		_, err := session.Run(ctx, JS(whoAmI))
		Refused(t, err, sandbox.ReasonPermission, words)
		if access.Attributes["tenant"] != "acme" {
			_, err = c.OpenSession(ctx, options)
			Refused(t, err, sandbox.ReasonPermission, words)
		}
		access, down = good, nil
	}
	access.Grants = []string{"shared"}
	want(session, whoAmI+".catch((e) => e.code)", "'route'")

	shared := JS("await host.get('/shared')")
	shared.Grants = []string{"shared"}
	_, err := c.Sandbox.Run(ctx, shared)
	Refused(t, err, sandbox.ReasonPermission, "needs a session that was opened with a user")
	_, err = c.OpenSession(ctx, client.SessionOptions{Attributes: map[string]string{"user": "bob"}})
	Refused(t, err, sandbox.ReasonRequest, `no attribute can be named "user"`)

	// A page acts as the session's user, and can say nothing of who that is.
	token, _, err := session.MintToken(ctx, time.Minute)
	page := Must(client.New(client.Config{URL: d.URL, Token: Must(token, err)}))
	defer page.Close()
	inPage := Must(page.Session(ctx, session.ID()))
	if got := Must(inPage.Run(ctx, shared)).Value; got != "'operator ann /shared'" {
		t.Error("a page's call gave", got)
	}
	shared.Grants, shared.Credentials = []string{"crm"}, sandbox.Credentials{"crm": "a-token-for-bob"}
	_, err = inPage.Run(ctx, shared)
	Refused(t, err, sandbox.ReasonPermission, "a session token cannot send credentials")
	_, err = page.OpenSession(ctx, client.SessionOptions{Key: "chat", User: "bob"})
	Refused(t, err, sandbox.ReasonPermission, "a session token can only")
}

// unpacked returns data, followed by all that can be decoded of its base64 and gzip.
func unpacked(data []byte) []byte {
	all := bytes.Clone(data)
	for _, text := range regexp.MustCompile(`[A-Za-z0-9+/]{24,}=*`).FindAll(data, -1) {
		decoded, _ := base64.StdEncoding.AppendDecode(nil, text)
		all = append(all, decoded...)
	}
	if reader, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		decoded, _ := io.ReadAll(reader)
		all = append(all, decoded...)
	}
	return all
}

func TestARequestsCredentialIsKeptNowhere(t *testing.T) {
	// The marker is in every call's request ID, so each search shows that it looks where the calls are kept.
	const secret, marker = "secret-8d1f0b2c77aa-ann", "marker-8d1f0b2c77aa"
	var mu sync.Mutex
	var traces []byte
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		mu.Lock()
		defer mu.Unlock()
		traces = append(traces, unpacked(body)...)
	}))
	defer collector.Close()
	temp := t.TempDir()
	d := NewDaemon(t, "PLIMSOLL_LOG_LEVEL=debug", "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_BSP_SCHEDULE_DELAY=10", "TMPDIR="+temp)
	api := newTenantAPI(t, d)
	d.Start()

	ctx := t.Context()
	_, key, _ := ed25519.GenerateKey(nil)
	bundlePath := filepath.Join(t.TempDir(), "bundle.jsonl")
	bundle := Must(attest.Open(ctx, bundlePath, key))
	defer bundle.Close()
	var seen bytes.Buffer
	c := Must(client.New(client.Config{URL: d.URL, Token: DaemonToken, Reconnect: 2 * time.Minute, OnCall: func(_ context.Context, call client.Call) error {
		fmt.Fprintf(&seen, "%+v %v\n", call, map[string]string(call.Request.Credentials))
		return nil
	}}))
	defer c.Close()
	session := Must(c.OpenSession(ctx, client.SessionOptions{User: "ann", Grants: []string{"crm"}, Attributes: map[string]string{"tenant": "acme"}}))
	calls := 0
	run := func(code string) sandbox.Result {
		calls++
		req := JS(code)
		req.ID, req.Grants, req.Credentials = fmt.Sprint(marker, "-", calls), []string{"crm"}, sandbox.Credentials{"crm": secret}
		res := Must(session.Run(ctx, req))
		Must(0, bundle.Add(attest.Call{Request: req, Result: res}))
		return res
	}
	search := func(where string, data []byte) {
		t.Helper()
		data = unpacked(data)
		if bytes.Contains(data, []byte(secret)) || !bytes.Contains(data, []byte(marker)) {
			t.Errorf("%s: the credential is there, or the marker is not", where)
		}
	}
	searchDisk := func(when string) {
		t.Helper()
		var all []byte
		for _, dir := range []string{d.StateDir, temp} {
			Must(0, filepath.WalkDir(dir, func(path string, _ os.DirEntry, err error) error {
				content, _ := os.ReadFile(path)
				all = append(all, content...)
				return err
			}))
		}
		search("the store "+when, all)
	}

	if got := run("var kept = [" + whoAmI + "]; kept[0]").Value; got != "'ann ann /orgs/acme'" {
		t.Fatal("the API saw", got)
	}
	for _, options := range []string{"{}", "{ saveTo: 'echo' }"} {
		if got := run("await host.get('/echo', " + options + ").catch((e) => (kept.push(e), e.code))").Value; got != "'credential'" {
			t.Error("an echo gave", got)
		}
	}
	Eventually(t, "the spans are exported", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return bytes.Contains(traces, []byte("GET /echo"))
	})
	lost := make(chan sandbox.Result)
	go func() { lost <- run("await host.post('/hang', {})") }()
	<-api.hanging
	d.Kill()
	searchDisk("after a crash in mid-call")
	d.Start()
	if res := <-lost; res.Outcome != sandbox.OutcomeLost || len(res.Calls) != 1 {
		t.Errorf("the call that was cut off gave %s and %+v", res.Outcome, res.Calls)
	}
	guest := run("console.dir([globalThis, process.env, kept, require('fs').readdirSync('.')], { depth: 6 })")
	search("the guest", []byte(guest.Stdout.String()+guest.RequestID))

	// The daemon's own answer shows the stored calls, whatever the store has compressed.
	for sequence := 1; sequence <= calls; sequence++ {
		body := fmt.Sprintf(`{"protocol":1,"sessionId":%q,"sequence":%d}`, session.ID(), sequence)
		req := Must(http.NewRequestWithContext(ctx, http.MethodPost, d.URL+"/plimsoll.v1.SandboxService/GetCall", strings.NewReader(body)))
		req.Header = http.Header{"Authorization": {"Bearer " + DaemonToken}, "Content-Type": {"application/json"}}
		res := Must(http.DefaultClient.Do(req))
		search("a stored call and its record", Must(io.ReadAll(res.Body)))
		_ = res.Body.Close()
	}
	d.Stop()
	searchDisk("at the end")
	search("the log", []byte(strings.Join(d.Log(""), "\n")))
	search("what OnCall got", seen.Bytes())
	search("the bundle", Must(os.ReadFile(bundlePath)))
	mu.Lock()
	defer mu.Unlock()
	search("the traces", traces)
}
