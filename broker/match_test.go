package broker_test

import (
	"math/rand/v2"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"

	"github.com/plimsoll-sandbox/plimsoll/broker"
)

var granted = broker.Grant{
	BaseURL: "/v1",
	Bind:    broker.Bind{Params: map[string]string{"org": "tenant"}},
	Routes: append(routes(
		"GET /customers/{id}?fields", "GET /customers/search?q&filter[a]", "GET /orders/?page",
		"POST /jobs/{id}:cancel", "GET /files/{path...}", "GET /reports/r-{id}.csv",
		"GET /orgs/{org}/orders/{id}", "GET /invoices?page&org",
	),
		broker.Route{Method: "GET", Path: "/posts/{id}", Params: map[string]broker.Param{"id": {Form: broker.FormURN}}},
		broker.Route{Method: "GET", Path: "/days/{at}", Params: map[string]broker.Param{"at": {Form: broker.FormTimestamp}}},
		broker.Route{Method: "GET", Path: "/docs/{name...}", Params: map[string]broker.Param{"name": {Form: broker.FormFilename}}},
		broker.Route{Method: "GET", Path: "/any/{x}/end", Params: map[string]broker.Param{"x": {Pattern: "(?s).*"}}},
		broker.Route{Method: "GET", Path: "/numbers/{n}", Params: map[string]broker.Param{"n": {Pattern: "[0-9]+|none"}}},
	),
}

func TestRoutes(t *testing.T) {
	r := newRig(t, granted, nil)
	for asked, sent := range map[string]string{
		"GET /customers/7":                        "/customers/7",
		"get /v1/%63ustomers/7?":                  "/customers/7",
		"GET /customers/o'neil+a@example.com":     "/customers/o%27neil%2Ba@example.com",
		"GET /customers/auth0|Zoë%20李😀":           "/customers/auth0%7CZo%C3%AB%20%E6%9D%8E%F0%9F%98%80",
		"GET /customers/search?q=a+b;c%26d=e&q":   "/customers/search?q=a%20b%3Bc%26d%3De&q",
		"GET /customers/search?filter[a]=/../":    "/customers/search?filter%5Ba%5D=%2F..%2F",
		"GET /customers/👍🏽ی\u200cخ":               "/customers/%F0%9F%91%8D%F0%9F%8F%BD%DB%8C%E2%80%8C%D8%AE",
		"GET /orders/?page=2":                     "/orders/?page=2",
		"POST /jobs/7:cancel":                     "/jobs/7:cancel",
		"GET /files/.github/a.b/c":                "/files/.github/a.b/c",
		"GET /posts/urn:li:123":                   "/posts/urn%3Ali%3A123",
		"GET /days/2024-01-02T03:04:05Z":          "/days/2024-01-02T03%3A04%3A05Z",
		"GET /docs/R&D/Report (final).pdf":        "/docs/R%26D/Report%20%28final%29.pdf",
		"GET /docs/Acme Inc.":                     "/docs/Acme%20Inc.",
		"GET /docs/Ann’s":                         "/docs/Ann%E2%80%99s",
		"GET /any/org:42/end":                     "/any/org%3A42/end",
		"GET /numbers/none":                       "/numbers/none",
		"GET /orgs/acme/orders/7":                 "/orgs/acme/orders/7",
		"GET /orgs/%7Borg%7D/orders/7":            "/orgs/acme/orders/7",
		"GET /invoices":                           "/invoices?org=acme",
		"GET /invoices?page=2&org=acme&org={org}": "/invoices?org=acme&page=2",
		"GET /reports/r-1.csv":                    "/reports/r-1.csv",
	} {
		method, target, _ := strings.Cut(asked, " ")
		a := r.begin().call(method, target, "")
		if seen := r.take(); len(seen) != 1 || seen[0].RequestURI != "/v1"+sent {
			t.Errorf("%s: got %+v, and the API saw %+v", asked, a, seen)
		}
	}
	for _, asked := range []string{
		"DELETE /customers/7", "GET /admin", "GET /Customers/7", "GET /customers", "GET /customers/", "GET /customers/7/", "GET /orders",
		"GET /customers/..", "GET /customers/%2e%2E", "GET /customers/..%20", "GET /customers/%252e", "GET /customers/7%2Fnotes", "GET /customers/7%5Cx",
		"GET /customers/7;a=b", "GET /customers/7:delete", "GET /customers/$batch", "GET /customers/7%3Fa", "GET /customers/7%00", "GET /customers/7%0D%0Aa",
		"GET /customers/%c0%af", "GET /customers/a／b", "GET /customers/‥", "GET /customers/℀", "GET /customers/a∕b", "GET /customers/%", "GET /customers/7#a",
		"GET //customers/7", "GET /customers//7", "GET customers/7", "GET " + r.api.URL + "/v1/customers/7", "GET /files/a/../../admin", "GET /files/a//b",
		"GET /customers/7?admin=1", "GET /customers/7?_method=DELETE", "GET /customers/search?fields=a", "POST /jobs/7:delete:cancel", "GET /reports/r-.csv",
		"GET /customers/org:42", "GET /customers/R&D", "GET /customers/Acme Inc.", "GET /posts/a(b)", "GET /days/today", "GET /docs/a:b", "GET /docs/a/../b",
		"GET /any/../end", "GET /any/. ./end", "GET /any/a%2Fb/end", "GET /any/a;b/end", "GET /any/a%25/end", "GET /any/$batch/end", "GET /any/(S(a))/end",
		"GET /any/（S（a））/end", "GET /any/a∕b/end", "GET /numbers/export", "GET /numbers/1none",
		"GET /orgs/evil/orders/7", "GET /orgs/ACME/orders/7", "GET /orgs/acme./orders/7", "GET /orgs/acme/orders/%7Borg%7D",
		"GET /invoices?org=evil", "GET /invoices?org=acme&org=evil", "GET /invoices?org", "GET /invoices?org[]=evil", "GET /customers/7?org=evil",
	} {
		method, target, _ := strings.Cut(asked, " ")
		if a := r.begin().call(method, target, ""); a.Error.Code == "" || len(r.take()) > 0 {
			t.Errorf("%s was sent: %+v", asked, a)
		}
	}
	if message := r.begin().get("/admin").Error.Message; !strings.Contains(message, "GET /customers/search?q&filter[a], GET /orders/?page") {
		t.Error("the refusal does not list the routes:", message)
	}
}

// allowed says a second time, and in another way, what granted lets through.
var allowed = []struct {
	path  *regexp.Regexp
	query string
}{
	{regexp.MustCompile(`^GET /v1/customers/search$`), " q filter[a] "},
	{regexp.MustCompile(`^GET /v1/customers/[^/:$]+$`), " fields "},
	{regexp.MustCompile(`^GET /v1/orders/?$`), " page "},
	{regexp.MustCompile(`^POST /v1/jobs/[^/:$]+:cancel$`), ""},
	{regexp.MustCompile(`^GET /v1/files(/[^/:$]+)+$`), ""},
	{regexp.MustCompile(`^GET /v1/reports/r-[^/:$]+\.csv$`), ""},
	{regexp.MustCompile(`^GET /v1/orgs/acme/orders/[^/:$]+$`), ""},
	{regexp.MustCompile(`^GET /v1/invoices$`), " page org "},
	{regexp.MustCompile(`^GET /v1/posts/[^/$]+$`), ""},
	{regexp.MustCompile(`^GET /v1/days/\d{4}-[^/$]+$`), ""},
	{regexp.MustCompile(`^GET /v1/docs(/[^/:$]+)+$`), ""},
	{regexp.MustCompile(`^GET /v1/any/[^/$][^/]*/end$`), ""},
	{regexp.MustCompile(`^GET /v1/numbers/(\d+|none)$`), ""},
}

// carelessly reads a path as the worst of servers would: decoded twice, normalised, trimmed and resolved.
func carelessly(text string) string {
	for range 2 {
		if decoded, err := url.PathUnescape(text); err == nil {
			text = decoded
		}
	}
	text = strings.ReplaceAll(norm.NFKC.String(text), `\`, "/")
	text = regexp.MustCompile(`/\(S\([^/]*\)\)(/|$)`).ReplaceAllString(text, "$1")
	text = regexp.MustCompile(`;[^/]*|[?#\x00].*| +(/|$)`).ReplaceAllString(text, "$1")
	return path.Clean(text)
}

func isGranted(req *http.Request) bool {
	raw, query, _ := strings.Cut(req.RequestURI, "?")
	for _, route := range allowed {
		if !route.path.MatchString(req.Method + " " + raw) {
			continue
		}
		for _, pair := range strings.FieldsFunc(query, func(r rune) bool { return r == '&' || r == ';' }) {
			name, _, _ := strings.Cut(pair, "=")
			if name, _ = url.QueryUnescape(name); !strings.Contains(route.query, " "+name+" ") {
				return false
			}
		}
		values, _ := url.ParseQuery(query)
		if raw == "/v1/invoices" && !slices.Equal(values["org"], []string{"acme"}) {
			return false
		}
		careless := carelessly(raw)
		return route.path.MatchString(req.Method+" "+careless) && strings.Count(careless, "/") == strings.Count(strings.TrimSuffix(raw, "/"), "/")
	}
	return false
}

func (r *rig) checkSent(tb testing.TB, method, target string) (sent int) {
	tb.Helper()
	run{r.begin().Run, tb}.call(method, target, "")
	seen := r.take()
	for _, req := range seen {
		if !isGranted(req.Request) {
			tb.Errorf("%s %q reached the API as %s %s", method, target, req.Method, req.RequestURI)
		}
	}
	return len(seen)
}

func TestWhatTheAPIReceivesIsAlwaysGranted(t *testing.T) {
	for _, control := range []string{"/v1/customers/..", "/v1/customers/7%252Fnotes", "/v1/files/a/%2e%2e/b", "/v1/orders/?page=1;admin=1",
		"/v1/orgs/evil/orders/7", "/v1/invoices", "/v1/invoices?org=acme&org=evil", "/v1/any/%28S%28a%29%29/end", "/v1/any/%24batch/end"} {
		if isGranted(&http.Request{Method: http.MethodGet, RequestURI: control}) {
			t.Fatal("the check passes", control)
		}
	}
	r := newRig(t, granted, nil)
	// Random pieces go after the path, and before its ending if it has one.
	starts := []string{"GET /customers/", "GET /orders/", "POST /jobs/ :cancel", "POST /jobs/", "GET /reports/r- .csv", "GET /any/ /end", "GET /orgs/ /orders/7", "GET /files/", "GET /reports/r-", "GET /", "PUT /customers/", "GET /v1/files/",
		"GET /orgs/", "GET /orgs/acme", "GET /orgs/{org}/orders/", "GET /invoices", "GET /invoices?org=", "GET /posts/", "GET /days/2024-01-02", "GET /docs/", "GET /any/", "GET /numbers/"}
	pieces := strings.Fields(`7 a é 李 a@b.c search admin / / . .. %2e %2F %252f %5c \ ; : :cancel .csv $ $batch ? ?page= ?q= ?fields= & = # % %20 + %00 ／ ． ℀ _method
acme evil {org} /orders/7 &org= ?org= /end /end ( ) (S(a)) （ ! * T03:04 none`)
	random, sent := rand.New(rand.NewPCG(5, 1)), map[string]int{}
	for range 40_000 {
		method, target, _ := strings.Cut(starts[random.IntN(len(starts))], " ")
		target, ending, _ := strings.Cut(target, " ")
		for range 1 + random.IntN(4) {
			target += pieces[random.IntN(len(pieces))]
		}
		target += ending
		sent[strings.FieldsFunc(target+"/x", func(r rune) bool { return r == '/' || r == '?' })[0]] += r.checkSent(t, method, target)
	}
	for _, family := range strings.Fields("customers orders jobs files reports orgs invoices posts days docs any numbers") {
		if sent[family] < 5 {
			t.Errorf("only %d calls of /%s were sent", sent[family], family)
		}
	}
}

func FuzzRoutes(f *testing.F) {
	for _, seed := range []string{"/customers/a@b.c?fields=a", "/files/a/%2e%2e/b", "/reports/r-1.csv", "/jobs/7:cancel",
		"/orgs/{org}/orders/7", "/invoices?org=acme&page=1", "/posts/urn:a:1", "/days/2024-01-02T03:04:05Z", "/docs/a (1).pdf", "/any/(a)/end"} {
		f.Add(false, seed)
		f.Add(true, seed)
	}
	r := newRig(f, granted, nil)
	f.Fuzz(func(t *testing.T, post bool, target string) {
		r.checkSent(t, map[bool]string{false: "GET", true: "POST"}[post], target)
	})
}

func FuzzMessage(f *testing.F) {
	f.Add(`{"method":"POST","path":"/jobs/1:cancel","headers":{"content-type":"application/json"}}` + "\n{}")
	f.Add(`{"transfer":{"op":"write","file":0}}` + "\nabc")
	f.Add(`{"method":"GET","path":"/invoices","save":true}`)
	f.Add(`{"grant":"api","method":"GET","path":"/orders/"}`)
	r := newRig(f, granted, nil)
	f.Fuzz(func(t *testing.T, message string) {
		call := run{r.begin().Run, t}
		a := call.raw(message)
		calls, total := call.End()
		seen := r.take()
		if total == 0 && len(seen) == 0 && a.Error.Code != "" {
			return // It was a transfer, and this grant has no file to move.
		}
		if total != 1 || calls[0].Sent != (len(seen) == 1) || (a.Status == 0) == (a.Error.Code == "") || len(seen) > 0 && !isGranted(seen[0].Request) {
			t.Errorf("got %+v and %+v, and the API saw %+v", a, calls, seen)
		}
	})
}

func TestOverridesAreRefused(t *testing.T) {
	const form = "application/x-www-form-urlencoded"
	r := newRig(t, broker.Grant{Headers: map[string]string{"X-Version": "2"}}, nil)
	for _, c := range [][]string{
		{"{}", "X-HTTP-Method-Override", "DELETE"}, {"{}", "Host", "other"}, {"{}", "Authorization", "a"}, {"{}", "Range", "bytes=0-1"},
		{"{}", "X-Version", "1"}, {"{}", "Accept", "a\r\nHost: b"}, {`{"_method":"DELETE"}`}, {`{"a":1,"\u005fMETHOD":"DELETE"}`},
		{`{_method:"DELETE"}`, "content-type", "application/json"}, {"a=1&_method=DELETE"}, {"%5Fmethod=DELETE", "content-type", form},
		{"a=1;+.method[]=DELETE", "content-type", form}, {"--a", "content-type", "multipart/form-data; boundary=a"},
		{"{}", "content-type", "application/json; charset=utf-16"}, {`"&_method=DELETE&"`, "content-type", "application/json, " + form},
	} {
		if a := r.begin().call("POST", "/x", c[0], c[1:]...); a.Error.Code != "request" || len(r.take()) > 0 {
			t.Errorf("%q: got %+v", c, a)
		}
	}
	const body = `{"note":"a&_method=b","payment_method":1}`
	r.begin().call("POST", "/x", body, "Idempotency-Key", "k")
	req := r.take()[0]
	want(t, "what was sent", req.body+req.Header.Get("Content-Type")+req.Header.Get("Idempotency-Key")+req.Header.Get("X-Version"), body+"application/jsonk2")
}
