package conformance

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/server"
)

// This file checks grants from end to end: guest code, a real broker and server, and an API on loopback.

const credential = "secret-4f9a1c77d2e0b8a6"

// A shop is one test's API, with the broker, server and client in front of it. The API's answers are full
// of its own address, which the guest must never see.
type shop struct {
	*subject
	api    *httptest.Server
	client *client.Client
	broker *broker.Broker

	// mu guards log and seen.
	mu  sync.Mutex
	log bytes.Buffer
	// seen has each request that reached the API.
	seen []string
}

// Write collects the log of the broker and the server.
func (s *shop) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(line)
}

// ServeHTTP is the API. Every answer has a marker that is not secret, so a search for secrets can prove
// that it looked in the right place.
func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.seen = append(s.seen, r.Method+" "+r.RequestURI)
	s.mu.Unlock()
	if strings.HasPrefix(r.URL.Path, "/v1/data/") {
		serveData(w, r)
		return
	}
	base := "http://" + r.Host + "/v1"
	answer := map[string]any{
		"self":   base + r.URL.Path[3:],
		"host":   r.Host,
		"marker": "marker-0123456789abcdef",
	}
	w.Header().Set("Content-Type", "application/json")
	page, _ := strconv.Atoi(r.FormValue("page"))
	switch {
	case r.Header.Get("Authorization") != "Bearer "+credential:
		w.WriteHeader(http.StatusUnauthorized)
	case r.URL.Path == "/v1/orders":
		answer["items"] = []string{fmt.Sprint(base, "/customers/", page*2), fmt.Sprint(base, "/customers/", page*2+1)}
		if page < 2 {
			w.Header().Set("Link", fmt.Sprintf(`<%s/orders?page=%d>; rel="next"`, base, page+1))
		}
	case r.URL.Path == "/v1/customers/echo":
		answer["headers"] = r.Header
	case r.URL.Path == "/v1/customers/slow":
		time.Sleep(200 * time.Millisecond)
	case r.URL.Path == "/v1/customers/missing":
		w.WriteHeader(http.StatusNotFound)
	case r.URL.Path == "/v1/customers/broken":
		panic(http.ErrAbortHandler)
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func newShop(t *testing.T, provider *sandbox.Provider) *shop {
	s := &shop{subject: &subject{T: t, environment: embedded(provider, nil)}}
	s.api = httptest.NewServer(s)
	t.Cleanup(s.api.Close)
	grant := broker.Grant{
		BaseURL:         s.api.URL + "/v1",
		Callers:         []string{"default"},
		AllowInSessions: true,
		Credential:      broker.Credential{Minter: broker.Secret{Value: credential}},
		Routes:          []broker.Route{{Method: "GET", Path: "/orders", Query: []string{"page"}}, {Method: "GET", Path: "/customers/{id}"}},
	}
	notes := grant
	notes.Routes = []broker.Route{{Method: "POST", Path: "/notes"}}
	data := grant
	data.Routes = []broker.Route{{Method: "GET", Path: "/data/{kind}/{value}"}, {Method: "POST", Path: "/data/{kind}", Query: []string{"q"}, Multipart: true}}
	refunds := grant
	refunds.Limits.Calls = 5
	refunds.Routes = []broker.Route{{Method: "GET", Path: "/customers/{id}"}, {Method: "POST", Path: "/data/{kind}", Query: []string{"q"}, Approval: true}}
	logger := slog.New(slog.NewTextHandler(s, &slog.HandlerOptions{Level: slog.LevelDebug}))
	all := map[string]broker.Grant{
		"shop":    grant,
		"notes":   notes,
		"data":    data,
		"refunds": refunds,
	}
	s.broker = must(broker.New(broker.Config{Grants: all, Logger: logger}))
	handler := must(server.New(server.Config{Provider: provider, Callers: server.SingleToken("token"), Broker: s.broker, Logger: logger}))
	daemon := httptest.NewServer(handler)
	s.client = must(client.New(client.Config{URL: daemon.URL, Token: "token"}))
	t.Cleanup(func() {
		_ = handler.Close()
		_ = s.broker.Close()
		_ = s.client.Close()
		daemon.Close()
	})
	return s
}

func (s *shop) session(grants ...string) *client.Session {
	return must(s.client.OpenSession(s.Context(), client.SessionOptions{Key: "chat", Grants: grants}))
}

// cell runs code, which must not be refused, with these grants.
func (s *shop) cell(runner sandbox.Runner, language sandbox.Language, code string, grants ...string) sandbox.Result {
	return must(runner.Run(s.Context(), sandbox.Request{Language: language, Code: code, Grants: grants, Timeout: 2 * time.Minute}))
}

func (s *shop) requestsSeen() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.seen, ", ")
}

// hasBox reports whether the provider runs code in a box. Only such providers have Python.
func (s *shop) hasBox() bool {
	return slices.Contains(s.desc.Languages, sandbox.LanguagePython)
}

func testGrants(t *testing.T, provider *sandbox.Provider) {
	for _, language := range provider.Describe().Languages {
		t.Run("pages, fans out and keeps the result in "+language.String(), func(t *testing.T) { newShop(t, provider).checkPaging(language) })
	}
	for _, language := range provider.Describe().Languages {
		if language == sandbox.LanguageTypeScript {
			continue // It has JavaScript's client.
		}
		t.Run("data goes round exactly in "+language.String(), func(t *testing.T) { newShop(t, provider).checkExactData(language) })
		t.Run("files are saved and uploaded in "+language.String(), func(t *testing.T) { newShop(t, provider).checkFiles(language) })
	}
	t.Run("an export of 100 MB", func(t *testing.T) { newShop(t, provider).checkExport() })
	t.Run("a grant works only in a call that names it", func(t *testing.T) { newShop(t, provider).checkGrantMustBeNamed() })
	t.Run("a failed cell reports its changes", func(t *testing.T) { newShop(t, provider).checkChangesReported() })
	t.Run("no secret is left anywhere", func(t *testing.T) { newShop(t, provider).checkNoSecrets() })
	t.Run("writing to the socket gets no further", func(t *testing.T) { newShop(t, provider).checkRawSocket() })
}

// checkPaging follows the API's links through three pages and to six customers. A later cell, with no
// grant, must still have the data.
func (s *shop) checkPaging(language sandbox.Language) {
	code := `const links = [];
for (let path = "/orders"; path; ) {
  const page = await host.request("GET", path);
  links.push(...page.body.items);
  path = page.links.next;
}
const customers = await Promise.all(links.map((link) => host.get(link)));`
	next := "customers.map((c) => c.self.slice(-1)).join('') + customers[0].self"
	if language == sandbox.LanguagePython {
		code = `from concurrent.futures import ThreadPoolExecutor
links, path = [], "/orders"
while path:
    page = host.request("GET", path)
    links += page.body["items"]
    path = page.links.get("next")
with ThreadPoolExecutor(6) as pool:
    customers = list(pool.map(host.get, links))`
		next = `"".join(c["self"][-1] for c in customers) + customers[0]["self"]`
	}
	session := s.session("shop")
	res := s.cell(session, language, code, "shop")
	s.wantValue(res, "")
	want(s, "calls", len(res.Calls), 9)
	s.wantValue(s.cell(session, language, next), "'012345/customers/0'")
}

// checkGrantMustBeNamed checks that a call can use only the grants that both it and its session name, and
// that widening a session's grants keeps its files but not its variables.
func (s *shop) checkGrantMustBeNamed() {
	const js = sandbox.LanguageJavaScript
	const post = "await host.post('/notes', 1).then(() => 'sent', (e) => e.code)"
	session := s.session("shop")
	s.cell(session, js, "var left = 1; require('fs').writeFileSync('kept', 'yes')")
	res := s.cell(session, js, "await host.get('/orders').catch((e) => e.code)")
	s.wantValue(res, "'route'")
	want(s, "refused calls", res.CallsTotal, 1)
	s.wantValue(s.cell(session, js, post, "shop"), "'route'")

	_, runErr := session.RunJavaScript(s.Context(), sandbox.Request{Code: post, Grants: []string{"notes"}})
	options := client.SessionOptions{Key: "chat", Grants: []string{"notes"}}
	_, openErr := s.client.OpenSession(s.Context(), options)
	for _, err := range []error{runErr, openErr} {
		reason, _ := sandbox.NotDispatchedReason(err)
		want(s, "a grant that the session lacks", reason, sandbox.ReasonPermission)
	}
	want(s, "what reached the API", s.requestsSeen(), "")

	options.WidenGrants = true
	want(s, "the widened grants", fmt.Sprint(must(s.client.OpenSession(s.Context(), options)).Grants()), "[notes shop]")
	res = s.cell(session, js, "typeof left + require('fs').readFileSync('kept') + "+post, "notes")
	s.wantValue(res, "'undefinedyessent'")
	want(s, "a fresh interpreter", res.State.FreshInterpreter, true)
}

// checkChangesReported checks that an interrupted cell still lists the POST that it sent.
func (s *shop) checkChangesReported() {
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	res := must(s.session("notes").RunJavaScript(ctx, sandbox.Request{
		Code:     "await host.post('/notes', {}); console.log('sent'); for (;;);",
		Grants:   []string{"notes"},
		OnOutput: func(sandbox.Chunk) { cancel() },
	}))
	if res.Outcome != sandbox.OutcomeInterrupted || len(res.Calls) != 1 || !res.Calls[0].Sent || !res.Calls[0].Changes {
		s.Errorf("got %s with %+v", res.Outcome, res.Calls)
	}
}
