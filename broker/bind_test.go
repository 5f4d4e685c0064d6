package broker_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

var perTenant = broker.Grant{
	Bind:   broker.Bind{Headers: map[string]string{"X-User": "user"}, Params: map[string]string{"org_id": "tenant"}},
	Routes: routes("GET /x/{id}", "POST /orgs/{org_id}/notes"),
}

func TestABoundHeaderIsTheBrokersAlone(t *testing.T) {
	r := newRig(t, perTenant, nil)
	want(t, "the header", r.sent("X-User"), "u-1")
	for _, name := range []string{"X-User", "x-user", "X_User"} {
		want(t, name, r.begin().call("GET", "/x/1", "", name, "u-2").Error.Code, "request")
	}
	want(t, "calls sent", len(r.take()), 0)
	want(t, "the description", strings.Contains(r.broker.Describe("ann")[0].Description, "{org_id}"), true)
}

func TestARunThatLacksABoundValueIsRefused(t *testing.T) {
	r := newRig(t, perTenant, nil)
	for words, edit := range map[string]func(*broker.Use){
		"opened with a user":      func(use *broker.Use) { use.User = "" },
		`the attribute "tenant"`:  func(use *broker.Use) { use.Attributes = nil },
		"with no space around it": func(use *broker.Use) { use.User = "u-2 " },
		"one line":                func(use *broker.Use) { use.User = "u-1\r\nX-User: u-2" },
		"which takes none":        func(use *broker.Use) { use.Credentials = sandbox.Credentials{"api": "a-token"} },
	} {
		use := r.use
		edit(&use)
		_, err := r.broker.Begin(use)
		Refused(t, err, sandbox.ReasonPermission, words)
		Refused(t, r.broker.CheckUse(use), sandbox.ReasonPermission, words)
	}
	r.use.Attributes = map[string]string{"tenant": "../evil"}
	want(t, "a value that is no parameter", r.begin().call("POST", "/orgs/{org_id}/notes", "").Error.Code, "route")
}

func TestABodyCannotNameAnotherTenant(t *testing.T) {
	const form, text = "application/x-www-form-urlencoded", "text/plain"
	r := newRig(t, perTenant, nil)
	for _, c := range [][2]string{
		{`{"org_id":"$"}`, ""}, {`{"org_id":"acme","org_id":"$"}`, ""}, {`{"org_id":"$","org_id":"acme"}`, ""}, {`{"\u006frg_id":"$"}`, ""},
		{`{"ORG_ID":"$"}`, ""}, {`{"orgId":"$"}`, ""}, {`[{"a":[],"note":{"b":{},"org_id":"$"}}]`, ""}, {`{"org_id":"$"}`, text}, {`{"a\"\\":"\\", "org_id" : "$"}`, ""},
		{"{}\n{\"org_id\":\"$\"}", "application/octet-stream"},
		{"org_id=$", form}, {"a=1;org.id=$", form}, {"note%5Borg_id%5D=$", form}, {"org_id[]=$", text}, {"org_id%00x=$", form},
	} {
		for tenant, sent := range map[string]int{"acme": 1, "evil": 0} {
			a := r.begin().call("POST", "/orgs/acme/notes", strings.ReplaceAll(c[0], "$", tenant), "content-type", c[1])
			if got := len(r.take()); got != sent {
				t.Errorf("%q as %s: %d sent, %+v", c, tenant, got, a)
			}
		}
	}
	for _, c := range [][2]string{
		{`{"org_id":null}`, ""}, {`{"org_id":["acme","evil"]}`, ""}, {`{"org_id":{"ne":"acme"}}`, ""}, {"org_id[ne]=acme", form}, {"org_id=acme;x", form}, {"a=1&org_id&b=2", form},
		{`{"org_id":"evil"} x`, text}, {`{org_id:"evil"}`, text}, {"\ufeff" + `{"org_id":"evil"}`, text}, {"\x00{\x00\"", text},
	} {
		if a := r.begin().call("POST", "/orgs/acme/notes", c[0], "content-type", c[1]); a.Error.Code != "request" || len(r.take()) > 0 {
			t.Errorf("%q: %+v", c, a)
		}
	}
	want(t, "text in brackets", r.begin().call("POST", "/orgs/acme/notes", "[draft] Q3", "content-type", text).Status, 200)
	want(t, "the name as a value", r.begin().call("POST", "/orgs/acme/notes", `{"a":"org_id","b":["org_id","evil"]}`).Status, 200)
}

func TestRefusedBodiesSpendTheBudget(t *testing.T) {
	grant := perTenant
	grant.Limits.Bytes = 40
	call := newRig(t, grant, nil).begin()
	var codes []string
	for range 3 {
		codes = append(codes, call.call("POST", "/orgs/acme/notes", `{"org_id":"evil"}`).Error.Code)
	}
	want(t, "the refusals", fmt.Sprint(codes), "[request request budget]")
}

// BenchmarkTheWorstBoundBodies has bodies of the largest size, shaped to cost the checks most.
func BenchmarkTheWorstBoundBodies(b *testing.B) {
	r := newRig(b, perTenant, nil)
	for name, body := range map[string]string{
		"numbers": "[" + strings.Repeat("1,", 4<<20-20) + `{"org_id":"e"}]`,
		"keys":    "{" + strings.Repeat(`"Abcde":1,`, 800_000) + `"org_id":"e"}`,
		"form":    strings.Repeat("a=&", 2_700_000) + "x;org_id=e",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				r.begin().call("POST", "/orgs/acme/notes", body)
			}
		})
	}
}

// tenantsIn is a second opinion on which tenants a JSON value names.
func tenantsIn(value any) (tenants []any) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			if strings.EqualFold(key, "org_id") {
				tenants = append(tenants, member)
			}
			tenants = append(tenants, tenantsIn(member)...)
		}
	case []any:
		for _, item := range value {
			tenants = append(tenants, tenantsIn(item)...)
		}
	}
	return tenants
}

func FuzzBoundBodies(f *testing.F) {
	f.Add(`{"a":[{"org_id":"acme"}],"b":{"ORG_ID":"acme"}}`)
	f.Add("a=1&org_id=acme")
	r := newRig(f, perTenant, nil)
	f.Fuzz(func(t *testing.T, body string) {
		run{r.begin().Run, t}.call("POST", "/orgs/acme/notes", body, "content-type", "application/x-www-form-urlencoded")
		for _, req := range r.take() {
			var value any
			_ = json.NewDecoder(strings.NewReader(req.body)).Decode(&value)
			tenants := tenantsIn(value)
			asForm := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(req.body))
			asForm.Header = req.Header
			_ = asForm.ParseForm()
			for _, tenant := range asForm.PostForm["org_id"] {
				tenants = append(tenants, tenant)
			}
			for _, tenant := range tenants {
				if tenant != "acme" {
					t.Errorf("%q was sent", body)
				}
			}
		}
	})
}

func TestBoundClaims(t *testing.T) {
	key := strings.Repeat("k", 32)
	r := newRig(t, broker.Grant{
		Credential: broker.Credential{Minter: broker.JWT{Key: broker.Secret{Value: key}}},
		Bind:       broker.Bind{Claims: map[string]string{"sub": "user", "org": "tenant"}},
	}, nil)
	claims := jwt.MapClaims{}
	Must(jwt.ParseWithClaims(strings.TrimPrefix(r.sent("Authorization"), "Bearer "), claims, func(*jwt.Token) (any, error) { return []byte(key), nil }))
	want(t, "the claims", fmt.Sprint(claims["sub"], " ", claims["org"]), "u-1 acme")
}

func TestCredentialsFromTheRequest(t *testing.T) {
	const token = "the-token-of-u-1"
	r := newRig(t, broker.Grant{}, func(w http.ResponseWriter, req *http.Request) { _, _ = w.Write([]byte(req.URL.Path)) })
	grant := broker.Grant{BaseURL: r.api.URL, Callers: []string{"*"}, Credential: broker.Credential{Minter: broker.FromRequest{}}, Routes: routes("GET /x/{id}")}
	own := grant
	own.Routes = routes("GET /own/{id}")
	own.Credential.Minter = broker.MinterFunc(func(_ context.Context, _ string, use broker.Use) (string, error) {
		return fmt.Sprint("for-", use.User, use.Attributes["tenant"], len(use.Credentials)), nil
	})
	Must(0, r.broker.Replace(map[string]broker.Grant{"api": grant, "own": own}))
	r.use.Grants = []string{"api", "own"}
	Refused(t, r.broker.CheckUse(r.use), sandbox.ReasonPermission, `the grant "api" takes its credential from the request`)

	r.use.Credentials = sandbox.Credentials{"api": token}
	want(t, "the request's", r.sent("Authorization"), "Bearer "+token)
	r.begin().get("/own/1")
	want(t, "a minter's", r.take()[0].Header.Get("Authorization"), "Bearer for-u-1acme0")
	want(t, "an echo by another API", r.begin().get("/own/"+token).Error.Code, "credential")
	printed := fmt.Sprintf("%v %+v %#v %s", r.use, r.use, r.use, Must(json.Marshal(r.use.Credentials)))
	want(t, "the token is printed or logged", strings.Contains(printed+r.log.String(), token), false)
}

func TestAnOAuth2TokenIsReused(t *testing.T) {
	var fetched, life atomic.Int32
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"access_token":"token-%d","expires_in":%d}`, fetched.Add(1), life.Load())
	}))
	defer tokens.Close()
	t.Setenv("CLIENT_SECRET", "first")
	with := func(reuse bool) *rig {
		fetched.Store(0)
		minter := broker.OAuth2{TokenURL: tokens.URL, ClientID: "id", Secret: broker.Secret{Env: "CLIENT_SECRET"}, Reuse: reuse}
		return newRig(t, broker.Grant{Credential: broker.Credential{Minter: minter}}, func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/x/revoked" {
				w.WriteHeader(http.StatusUnauthorized)
			}
		})
	}
	life.Store(3600)
	r := with(false)
	want(t, "without reuse", r.sent("Authorization")+r.sent("Authorization"), "Bearer token-1Bearer token-2")

	r = with(true)
	var all sync.WaitGroup
	for range 16 {
		all.Go(func() { r.begin().get("/x/1") })
	}
	all.Wait()
	want(t, "tokens for 16 runs", fetched.Load(), 1)
	r.begin().get("/x/revoked")
	r.take()
	want(t, "after a 401", r.sent("Authorization"), "Bearer token-2")
	life.Store(1)
	t.Setenv("CLIENT_SECRET", "second")
	want(t, "after a new secret", r.sent("Authorization"), "Bearer token-3")
	Eventually(t, "a token that is about to expire is replaced", func() bool { return r.sent("Authorization") != "Bearer token-3" })
}
