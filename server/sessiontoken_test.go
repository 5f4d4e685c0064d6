package server_test

import (
	"context"
	"crypto/sha256"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	"github.com/plimsoll-sandbox/plimsoll/client"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/memstore"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/server"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

type revocable struct {
	server.HashAuthenticator
	revoked atomic.Bool
}

func (r *revocable) AuthenticateHash(ctx context.Context, hash [sha256.Size]byte) (server.Caller, error) {
	if r.revoked.Load() {
		return server.Caller{}, server.ErrUnknownToken
	}
	return r.HashAuthenticator.AuthenticateHash(ctx, hash)
}

type minted struct {
	config  server.Config
	callers *revocable
	url     string
	owner   *client.Client
	session *client.Session
	token   string
}

func mint(t *testing.T) *minted {
	m := &minted{callers: &revocable{HashAuthenticator: server.SingleToken("token-ann")}}
	m.config = server.Config{
		Callers: m.callers, Broker: twoGrants(t), Sessions: sessions.Config{Store: memstore.New()}, AllowedOrigins: []string{"HTTPS://App.example:443/"},
	}
	m.url = Serve(t, m.config).URL
	m.owner = Client(t, m.url, "ann")
	m.session = Must(m.owner.OpenSession(t.Context(), client.SessionOptions{Key: "private-key", Grants: []string{"a"}}))
	var err error
	m.token, _, err = m.session.MintToken(t.Context(), 0)
	Must(0, err)
	return m
}

func holder(t *testing.T, url, token string) *client.Client {
	c := Must(client.New(client.Config{URL: url, Token: token}))
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func failure[T any](_ T, err error) error { return err }

func TestASessionTokenReachesOnlyItsSession(t *testing.T) {
	m, ctx := mint(t), t.Context()
	page := holder(t, Serve(t, m.config).URL, m.token) // Another server on the same store.
	session := Must(page.Session(ctx, m.session.ID()))
	Must(session.WriteFiles(ctx, sandbox.File{Path: "a", Content: []byte("6")}))
	if got := Value(t, session, "require('fs').readFileSync('a') * 7"); got != "42" || len(Must(session.Records(ctx))) != 2 || string(Must(session.ReadFile(ctx, "a"))) != "6" {
		t.Error("got", got)
	}
	if grants, info := Must(page.Describe(ctx)).Grants, Must(session.Info(ctx)); len(grants) != 1 || grants[0].Name != "a" || info.Key != "" {
		t.Errorf("it was shown %+v and %+v", grants, info)
	}

	other := Must(m.owner.OpenSession(ctx, client.SessionOptions{}))
	_, _, minting := session.MintToken(ctx, 0)
	for _, err := range []error{
		failure(page.Session(ctx, other.ID())),
		failure(page.Sandbox.Run(ctx, JS("1"))),
		failure(page.OpenSession(ctx, client.SessionOptions{Key: "private-key"})),
		failure(page.Sessions(ctx, client.SessionFilter{})),
		failure(session.Fork(ctx, "")),
		failure(session.ForkAt(ctx, "", 1)),
		failure(session.Rewind(ctx, sandbox.Rewind{ToSequence: 1})),
		failure(session.StoreVariables(ctx)),
		failure(session.Run(ctx, sandbox.Request{Project: &sandbox.Project{Steps: []string{"true"}}})),
		session.Close(ctx),
		minting,
	} {
		Refused(t, err, sandbox.ReasonPermission, "in its own session")
	}
	req := JS("1")
	req.Grants = []string{"b"}
	Refused(t, failure(session.Run(ctx, req)), sandbox.ReasonPermission, "not opened with")
}

func TestASessionTokenEnds(t *testing.T) {
	for name, end := range map[string]func(*minted){
		"at its expiry": func(m *minted) {
			token, expires, err := m.session.MintToken(t.Context(), time.Millisecond)
			m.token = Must(token, err)
			time.Sleep(time.Until(expires))
		},
		"with the token that minted it": func(m *minted) { m.callers.revoked.Store(true) },
		"when the grants are widened": func(m *minted) {
			Must(m.owner.OpenSession(t.Context(), client.SessionOptions{Key: "private-key", Grants: []string{"b"}, WidenGrants: true}))
		},
		"if it is changed": func(m *minted) { m.token = m.token[:9] + "AAAA" + m.token[13:] },
	} {
		t.Run(name, func(t *testing.T) {
			m := mint(t)
			Must(holder(t, m.url, m.token).Session(t.Context(), m.session.ID()))
			end(m)
			Refused(t, failure(holder(t, m.url, m.token).Session(t.Context(), m.session.ID())), sandbox.ReasonPermission, "ask for another")
			Refused(t, failure(holder(t, m.url, m.token).Describe(t.Context())), sandbox.ReasonPermission, "ask for another")
		})
	}
	m := mint(t)
	_, _, err := m.session.MintToken(t.Context(), 9*time.Hour)
	Refused(t, err, sandbox.ReasonRequest, "at most 8h")
	Must(0, m.session.Close(t.Context()))
	Refused(t, failure(holder(t, m.url, m.token).Describe(t.Context())), sandbox.ReasonRequest, "no such session")
}

func TestACallThatWaitedPastItsTokenDoesNotRun(t *testing.T) {
	for name, life := range map[string]time.Duration{"expired": 3 * time.Second, "revoked": time.Hour} {
		t.Run(name, func(t *testing.T) {
			m, ctx := mint(t), t.Context()
			token, _, err := m.session.MintToken(ctx, life)
			end := time.Now().Add(3 * time.Second)
			page := Must(holder(t, m.url, Must(token, err)).Session(ctx, m.session.ID()))

			holding, stop := context.WithCancel(ctx)
			defer stop()
			started, long := make(chan struct{}), JS("require('fs').writeFileSync('a', ''); console.log(); await new Promise((done) => setTimeout(done, 25000))")
			long.OnOutput = func(sandbox.Chunk) { close(started) }
			go func() { _, _ = m.session.Run(holding, long) }()
			<-started
			time.AfterFunc(time.Until(end), func() {
				m.callers.revoked.Store(name == "revoked")
				stop()
			})
			read := make(chan error)
			go func() { read <- failure(page.ReadFile(ctx, "a")) }()
			Refused(t, failure(page.Run(ctx, JS("1"))), sandbox.ReasonPermission, "ask for another")
			Refused(t, <-read, sandbox.ReasonPermission, "ask for another")
		})
	}
}

func TestOrigins(t *testing.T) {
	m := mint(t)
	for _, c := range []struct {
		method, origin, token string
		status                int
		readable              bool
	}{
		{"OPTIONS", "https://app.example", "", 204, true},
		{"POST", "https://app.example", m.token, 200, true},
		{"POST", m.url, m.token, 200, true},
		{"POST", "https://app.example", "token-ann", 403, true},
		{"OPTIONS", "https://app.example.evil", "", 403, false},
		{"POST", "http://app.example", m.token, 403, false},
		{"POST", "null", m.token, 403, false},
	} {
		req := Must(http.NewRequestWithContext(t.Context(), c.method, m.url+"/plimsoll.v1.SandboxService/Describe", strings.NewReader("{}")))
		req.Header = http.Header{"Origin": {c.origin}, "Authorization": {"Bearer " + c.token}, "Content-Type": {"application/json"}}
		res := Must(http.DefaultClient.Do(req))
		body := Must(io.ReadAll(res.Body))
		_ = res.Body.Close()
		if res.StatusCode != c.status || (res.Header.Get("Access-Control-Allow-Origin") == c.origin) != c.readable {
			t.Errorf("%s from %s: %d, %v, %s", c.method, c.origin, res.StatusCode, res.Header, body)
		}
	}
	for _, bad := range []string{"*", "app.example", "https://*.example", "https://app.example/page", "https://u@app.example", "null"} {
		_, err := server.New(server.Config{Provider: Wasm(t, wasm.Config{}), Callers: Names{}, AllowedOrigins: []string{bad}})
		if err == nil || !strings.Contains(err.Error(), "is not an origin") {
			t.Errorf("%s gave %v", bad, err)
		}
	}
}

func twoGrants(t *testing.T) *broker.Broker {
	const rest = `: {base_url: "http://127.0.0.1:9", callers: [default], allow_in_sessions: true, credential: {env: API_TOKEN}, routes: [{method: GET, path: /never-called}]}`
	t.Setenv("API_TOKEN", "a-credential")
	path := t.TempDir() + "/grants.yaml"
	Must(0, os.WriteFile(path, []byte("grants: {a"+rest+", b"+rest+"}"), 0o600))
	return Must(broker.Load(path, broker.Config{}))
}
