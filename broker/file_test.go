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

func FuzzParse(f *testing.F) {
	f.Add(file)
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
			if _, err := broker.New(broker.Config{Grants: map[string]broker.Grant{name: grant}}); err != nil {
				t.Error("Parse passed what New refuses:", err)
			}
		}
	})
}
