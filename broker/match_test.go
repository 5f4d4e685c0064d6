package broker_test

import (
	"math/rand/v2"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"

	"github.com/plimsoll-sandbox/plimsoll/broker"
)

var granted = broker.Grant{BaseURL: "/v1", Routes: routes(
	"GET /customers/{id}?fields", "GET /customers/search?q&filter[a]", "GET /orders/?page",
	"POST /jobs/{id}:cancel", "GET /files/{path...}", "GET /reports/r-{id}.csv",
)}

func TestRoutes(t *testing.T) {
	r := newRig(t, granted, nil)
	for asked, sent := range map[string]string{
		"GET /customers/7":                      "/customers/7",
		"get /v1/%63ustomers/7?":                "/customers/7",
		"GET /customers/o'neil+a@example.com":   "/customers/o%27neil%2Ba@example.com",
		"GET /customers/auth0|Zoë%20李😀":         "/customers/auth0%7CZo%C3%AB%20%E6%9D%8E%F0%9F%98%80",
		"GET /customers/search?q=a+b;c%26d=e&q": "/customers/search?q=a%20b%3Bc%26d%3De&q",
		"GET /customers/search?filter[a]=/../":  "/customers/search?filter%5Ba%5D=%2F..%2F",
		"GET /customers/👍🏽ی\u200cخ":             "/customers/%F0%9F%91%8D%F0%9F%8F%BD%DB%8C%E2%80%8C%D8%AE",
		"GET /orders/?page=2":                   "/orders/?page=2",
		"POST /jobs/7:cancel":                   "/jobs/7:cancel",
		"GET /files/.github/a.b/c":              "/files/.github/a.b/c",
		"GET /reports/r-1.csv":                  "/reports/r-1.csv",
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
}

// carelessly reads a path as the worst of servers would: decoded twice, normalised, trimmed and resolved.
func carelessly(text string) string {
	for range 2 {
		if decoded, err := url.PathUnescape(text); err == nil {
			text = decoded
		}
	}
	text = strings.ReplaceAll(norm.NFKC.String(text), `\`, "/")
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
	for _, control := range []string{"/v1/customers/..", "/v1/customers/7%252Fnotes", "/v1/files/a/%2e%2e/b", "/v1/orders/?page=1;admin=1"} {
		if isGranted(&http.Request{Method: http.MethodGet, RequestURI: control}) {
			t.Fatal("the check passes", control)
		}
	}
	r := newRig(t, granted, nil)
	starts := []string{"GET /customers/", "GET /orders/", "POST /jobs/", "GET /files/", "GET /reports/r-", "GET /", "PUT /customers/", "GET /v1/files/"}
	pieces := strings.Fields(`7 a é 李 a@b.c search admin / / . .. %2e %2F %252f %5c \ ; : :cancel .csv $ $batch ? ?page= ?q= ?fields= & = # % %20 + %00 ／ ． ℀ _method`)
	random, sent := rand.New(rand.NewPCG(5, 1)), 0
	for range 20_000 {
		method, target, _ := strings.Cut(starts[random.IntN(len(starts))], " ")
		for range 1 + random.IntN(4) {
			target += pieces[random.IntN(len(pieces))]
		}
		sent += r.checkSent(t, method, target)
	}
	if sent < 500 {
		t.Errorf("only %d calls were sent", sent)
	}
}

func FuzzRoutes(f *testing.F) {
	for _, seed := range []string{"/customers/a@b.c?fields=a", "/files/a/%2e%2e/b", "/reports/r-1.csv", "/jobs/7:cancel"} {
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
	f.Add(`{"grant":"api","method":"GET","path":"/orders/"}`)
	r := newRig(f, granted, nil)
	f.Fuzz(func(t *testing.T, message string) {
		call := run{r.begin().Run, t}
		a := call.raw(message)
		calls, total := call.End()
		seen := r.take()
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
