package broker_test

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
)

const secret = "sk/live+4f9a?c1d2>e7b8a6"

type received struct {
	*http.Request
	body string
}

// rig is a broker with the grant "api", and the API behind it.
type rig struct {
	testing.TB
	api    *httptest.Server
	broker *broker.Broker
	log    bytes.Buffer
	// use is what begin starts a run with.
	use broker.Use

	mu   sync.Mutex
	seen []received
}

func routes(specs ...string) (all []broker.Route) {
	for _, spec := range specs {
		method, target, _ := strings.Cut(spec, " ")
		path, query, _ := strings.Cut(target, "?")
		all = append(all, broker.Route{Method: method, Path: path, Query: strings.FieldsFunc(query, func(r rune) bool { return r == '&' })})
	}
	return all
}

func newRig(tb testing.TB, grant broker.Grant, handler http.HandlerFunc) *rig {
	tb.Helper()
	r := &rig{TB: tb, use: broker.Use{
		Caller: "ann", RequestID: "r-1", Grants: []string{"api"}, Timeout: time.Minute,
		User: "u-1", Attributes: map[string]string{"tenant": "acme"},
	}}
	r.api = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		r.mu.Lock()
		r.seen = append(r.seen, received{req, string(body)})
		r.mu.Unlock()
		if handler != nil {
			handler(w, req)
		}
	}))
	tb.Cleanup(r.api.Close)
	grant.BaseURL, grant.Callers = r.api.URL+grant.BaseURL, []string{"ann"}
	grant.AllowInSessions = len(grant.Bind.Headers)+len(grant.Bind.Params)+len(grant.Bind.Claims) > 0
	if grant.Credential.Minter == nil {
		grant.Credential.Minter = broker.Secret{Value: secret}
	}
	if grant.Routes == nil {
		grant.Routes = routes("GET /x/{id}?q", "POST /x")
	}
	r.broker = Must(broker.New(broker.Config{Grants: map[string]broker.Grant{"api": grant}, Logger: slog.New(slog.NewTextHandler(&r.log, nil))}))
	tb.Cleanup(func() { _ = r.broker.Close() })
	return r
}

func (r *rig) take() []received {
	r.mu.Lock()
	defer r.mu.Unlock()
	seen := r.seen
	r.seen = nil
	return seen
}

type run struct {
	*broker.Run
	testing.TB
}

func (r *rig) begin() run {
	return run{Must(r.broker.Begin(r.use)), r.TB}
}

type answer struct {
	Status  int
	Headers map[string]string
	Error   struct{ Code, Message string }
	File    struct {
		ID, Size int64
		SHA256   string
	}
	body string
}

// call takes headers as names and values in turn.
func (r run) call(method, path, body string, headers ...string) answer {
	named := map[string]string{}
	for i := 0; i < len(headers); i += 2 {
		named[headers[i]] = headers[i+1]
	}
	return r.raw(string(Must(json.Marshal(map[string]any{"method": method, "path": path, "headers": named}))) + "\n" + body)
}

func (r run) get(path string) answer { return r.call("GET", path, "") }

func (r run) raw(message string) (a answer) {
	head, body, _ := bytes.Cut(r.Call(r.Context(), []byte(message)), []byte("\n"))
	Must(0, json.Unmarshal(head, &a))
	a.body = string(body)
	return a
}

func want[T comparable](tb testing.TB, what string, got, wanted T) {
	tb.Helper()
	if got != wanted {
		tb.Errorf("%s: got %+v, want %+v", what, got, wanted)
	}
}
