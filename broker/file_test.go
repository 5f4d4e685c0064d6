package broker_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
)

const file = `grants:
  crm:
    base_url: http://127.0.0.1:9000
    callers: [default]
    allow_in_sessions: true
    credential: { env: CRM_TOKEN }
    limits: { calls: 5, bytes: 2 MiB, timeout: 3s }
    routes:
      - { method: GET, path: "/customers/{id}" }
      - { method: GET, path: /orders, query: [status, page] }
`

func TestParse(t *testing.T) {
	wanted := map[string]broker.Grant{"crm": {
		BaseURL: "http://127.0.0.1:9000", Callers: []string{"default"}, AllowInSessions: true,
		Credential: broker.Credential{Minter: broker.Secret{Env: "CRM_TOKEN"}},
		Limits:     broker.Limits{Calls: 5, Bytes: 2 << 20, Timeout: 3 * time.Second},
		Routes:     []broker.Route{{Method: "GET", Path: "/customers/{id}"}, {Method: "GET", Path: "/orders", Query: []string{"status", "page"}}},
	}}
	for _, text := range []string{file, "\uFEFF" + strings.NewReplacer("\n", "\r\n", "GET", "get").Replace(file)} {
		if diff := cmp.Diff(wanted, Must(broker.Parse("g.yaml", []byte(text)))); diff != "" {
			t.Error(diff)
		}
	}
}

func TestErrorsNameTheirLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "g.yaml")
	t.Setenv("CRM_TOKEN", "a-token")
	for _, c := range [][3]string{
		{"127.0.0.1", "crm.test", ":3: grants.crm.base_url: plain HTTP"},
		{"http://", "https://me:hunter2@", ":3: grants.crm.base_url: it cannot hold a user"},
		{"callers: [default]", "", ":2: grants.crm.callers: name the callers"},
		{"allow_in_sessions", "allow_in_session", `:5: unknown key "allow_in_session"`},
		{"CRM_TOKEN", "CRM_UNSET", ":6: grants.crm.credential: the variable CRM_UNSET is empty"},
		{"CRM_TOKEN", "sk-hunter2", ":6: grants.crm.credential: env takes a variable's name"},
		{"CRM_TOKEN", "CRM_TOKEN, file: a", ":6: grants.crm.credential: give either"},
		{"CRM_TOKEN", "CRM_TOKEN, header: Host", ":6: grants.crm.credential.header: the header Host"},
		{"env: CRM_TOKEN", "jwt: { key: { env: CRM_TOKEN } }", ":6: grants.crm.credential.jwt.key: a key for HS256"},
		{"calls: 5", "calls: 0", `:7: grants.crm.limits.calls: "0" is not`},
		{"3s", "3", `:7: grants.crm.limits.timeout: "3" is not a duration`},
		{"{id}", ":id", ":9: grants.crm.routes.0.path"},
		{"{id}", "../admin", ":9: grants.crm.routes.0.path"},
		{"GET, path: /o", "TRACE, path: /o", ":10: grants.crm.routes.1.method"},
		{"page", "_method", ":10: grants.crm.routes.1.query"},
		{"/orders", `"/customers/{other}"`, ":10: grants.crm.routes.1: GET /customers/{other} is listed twice"},
	} {
		Must(0, os.WriteFile(path, []byte(strings.Replace(file, c[0], c[1], 1)), 0o600))
		if _, err := broker.Load(path, broker.Config{}); err == nil || !strings.HasPrefix(err.Error(), path+c[2]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("with %s: got %v, want %s", c[1], err, c[2])
		}
	}
}

const tenantFile = `grants:
  crm:
    base_url: https://crm.example.com/v1
    callers: [default]
    allow_in_sessions: true
    credential: { from_request: true }
    bind:
      headers: { X-User: user }
      params: { org: tenant }
    limits: { file_bytes: 1 GiB }
    routes:
      - { method: GET, path: "/orgs/{org}/orders", query: [page], redirects: ["https://*.example.net"] }
      - { method: POST, path: "/files/{name}/{n}", multipart: true, params: { name: filename, n: { pattern: '\d+' } } }
      - { method: POST, path: /graphql, graphql: queries }
      - { method: POST, path: /admin, graphql: { query: [a], mutation: [b] } }
`

func TestParseTheSettingsForEndUsers(t *testing.T) {
	wanted := broker.Grant{
		BaseURL: "https://crm.example.com/v1", Callers: []string{"default"}, AllowInSessions: true,
		Credential: broker.Credential{Minter: broker.FromRequest{}},
		Bind:       broker.Bind{Headers: map[string]string{"X-User": "user"}, Params: map[string]string{"org": "tenant"}},
		Limits:     broker.Limits{FileBytes: 1 << 30},
		Routes: []broker.Route{
			{Method: "GET", Path: "/orgs/{org}/orders", Query: []string{"page"}, Redirects: []string{"https://*.example.net"}},
			{Method: "POST", Path: "/files/{name}/{n}", Multipart: true, Params: map[string]broker.Param{"name": {Form: "filename"}, "n": {Pattern: `\d+`}}},
			{Method: "POST", Path: "/graphql", GraphQL: &broker.GraphQL{Query: []string{"*"}}},
			{Method: "POST", Path: "/admin", GraphQL: &broker.GraphQL{Query: []string{"a"}, Mutation: []string{"b"}}},
		},
	}
	if diff := cmp.Diff(wanted, Must(broker.Parse("g.yaml", []byte(tenantFile)))["crm"]); diff != "" {
		t.Error(diff)
	}
	for _, c := range [][3]string{
		{"from_request: true", "from_request: true, env: A", ":6: grants.crm.credential: give exactly one"},
		{"allow_in_sessions: true", "allow_in_sessions: false", "only a session has a user"},
		{"X-User: user", "Authorization: user", ":8: grants.crm.bind.headers.Authorization: the header"},
		{"X-User: user", "X-User: ", "write user, or the name of an attribute"},
		{"X-User: user", `X-User: "${user}"`, "write user, or the name of an attribute"},
		{"    bind:", "    request_headers: [x_user]\n    bind:", "x_user is also set in another way"},
		{"headers: { X-User", "claims: { sub", "only a jwt credential has claims"},
		{"headers: { X-User", "header: { X-User", `unknown key "header"`},
		{"org: tenant", "tenant: org", ":9: grants.crm.bind.params.tenant: no route has"},
		{"[page]", `["org[ne]"]`, `has the parameter "org[ne]", which is not bound`},
		{"[page]", "[Org]", `has the parameter "Org", which is not bound`},
		{"/files/{name}", "/orgs/{name}", "would reach any value"},
		{"{org}/orders", "{org...}", "cannot be bound"},
		{"*.example.net", "example.net/files", ":12: grants.crm.routes.0.redirects.0: an origin has no path"},
		{"https://*.example.net", "http://example.net", "plain HTTP"},
		{"*.example.net", "*.net", "beneath a domain"},
		{"name: filename", "name: file", `:13: grants.crm.routes.1.params.name: "file" is not a form`},
		{"name: filename", "name: ", "write urn"},
		{"name: filename", "other: filename", "the path has no {other}"},
		{`'\d+'`, "'a)|(b'", "error parsing regexp"},
		{`'\d+'`, "[0-9]", "with the quotes"},
		{"graphql: queries", "graphql: ", ":14: grants.crm.routes.2.graphql: write queries"},
		{"graphql: queries", "graphql: true", "write queries"},
		{"graphql: queries", "graphql: queries, changes: false", "leave out changes"},
		{"graphql: queries", "graphql: queries, query: [query]", "no query parameters"},
		{"mutation: [b]", "mutations: [b]", ":15: grants.crm.routes.3.graphql: write queries, or list"},
	} {
		text := strings.Replace(tenantFile, c[0], c[1], 1)
		if c[0] == "org: tenant" {
			text, _, _ = strings.Cut(text, "      - { method: POST, path: /graphql")
		}
		if _, err := broker.Parse("g.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %s: got %v, want %s", c[1], err, c[2])
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(file)
	f.Add(tenantFile)
	f.Add(`{"grants":{"a":{"base_url":"https://a.test","callers":["*"],"routes":[{"method":"put","path":"/a{b}c/{d...}"}]}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "ca_file") {
			return // It would read a file.
		}
		grants, err := broker.Parse("g.yaml", []byte(text))
		if err != nil && !strings.HasPrefix(err.Error(), "g.yaml:") {
			t.Error("the error does not name the file:", err)
		}
		for name, grant := range grants {
			grant.Credential = broker.Credential{Minter: broker.Secret{Value: "a"}, Header: grant.Credential.Header}
			grant.Bind.Claims = nil
			if _, err := broker.New(broker.Config{Grants: map[string]broker.Grant{name: grant}}); err != nil {
				t.Error("Parse passed what New refuses:", err)
			}
		}
	})
}
