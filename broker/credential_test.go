package broker_test

import (
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func (r *rig) sent(header string) string {
	r.begin().get("/x/1")
	return r.take()[0].Header.Get(header)
}

func TestHowACredentialIsSent(t *testing.T) {
	for wanted, c := range map[string]broker.Credential{
		"Authorization: Bearer user:pass":       {},
		"Authorization: Token user:pass":        {Prefix: "Token "},
		"Authorization: Key user:pass":          {Header: "authorization", Prefix: "Key"},
		"X-Api-Key: user:pass":                  {Header: "X-Api-Key"},
		"Authorization: Basic dXNlcjpwYXNz":     {Basic: true},
		"Authorization: Basic YTp1c2VyOnBhc3M=": {BasicUser: "a"},
	} {
		c.Minter = broker.Secret{Value: "user:pass"}
		name, value, _ := strings.Cut(wanted, ": ")
		want(t, name, newRig(t, broker.Grant{Credential: c}, nil).sent(name), value)
	}
}

func TestAFileIsReadForEachRun(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	Must(0, os.WriteFile(file, []byte("\uFEFFfirst\r\n"), 0o600))
	r := newRig(t, broker.Grant{Credential: broker.Credential{Minter: broker.Secret{File: file}}}, nil)
	want(t, "at first", r.sent("Authorization"), "Bearer first")
	Must(0, os.WriteFile(file, []byte("second"), 0o600))
	want(t, "once rotated", r.sent("Authorization"), "Bearer second")
}

func TestAMinterIsAskedOnceARun(t *testing.T) {
	var minted atomic.Int32
	r := newRig(t, broker.Grant{Credential: broker.Credential{Minter: broker.MinterFunc(func(_ context.Context, grant string, use broker.Use) (string, error) {
		return fmt.Sprint(grant, use.Caller, minted.Add(1)), nil
	})}}, nil)
	run := r.begin()
	run.get("/refused")
	want(t, "minted for a refused call", minted.Load(), 0)
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() { run.get("/x/1") })
	}
	all.Wait()
	r.take()
	want(t, "the second run's", r.sent("Authorization"), "Bearer apiann2")
}

func TestJWT(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	shared := strings.Repeat("k", 32)
	for key, verifier := range map[string]any{
		shared: []byte(shared),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: Must(x509.MarshalPKCS8PrivateKey(private))})): public,
	} {
		r := newRig(t, broker.Grant{Credential: broker.Credential{Minter: broker.JWT{Key: broker.Secret{Value: key}, Audience: "crm"}}}, nil)
		token := Must(jwt.Parse(strings.TrimPrefix(r.sent("Authorization"), "Bearer "), func(*jwt.Token) (any, error) { return verifier, nil },
			jwt.WithSubject("ann"), jwt.WithAudience("crm")))
		want(t, "its life", Must(token.Claims.GetExpirationTime()).Sub(Must(token.Claims.GetIssuedAt()).Time), 90*time.Second)
	}
}

func TestOAuth2(t *testing.T) {
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if user, password, _ := req.BasicAuth(); user != "id" || password != "right" || req.FormValue("grant_type") != "client_credentials" {
			http.Error(w, "wrong-secret at "+req.Host, http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"access_token":"for %s"}`, req.FormValue("scope"))
	}))
	defer tokens.Close()
	with := func(secret string) *rig {
		minter := broker.OAuth2{TokenURL: tokens.URL, ClientID: "id", Secret: broker.Secret{Value: secret}, Scopes: []string{"a", "b"}}
		return newRig(t, broker.Grant{Credential: broker.Credential{Minter: minter}}, nil)
	}
	want(t, "the token", with("right").sent("Authorization"), "Bearer for a b")
	r := with("wrong-secret")
	a := r.begin().get("/x/1")
	if told := a.Error.Message + r.log.String(); a.Error.Code != "credential" || len(r.take()) > 0 ||
		!strings.Contains(told, "answered 401") || strings.Contains(told, "wrong-secret") || strings.Contains(told, "127.0.0.1") {
		t.Error(told)
	}
}

func TestGrantsBelongToCallers(t *testing.T) {
	r := newRig(t, broker.Grant{}, nil)
	Refused(t, r.broker.Check("bob", []string{"api"}, false), sandbox.ReasonPermission, `no grant named "api": it has none`)
	Refused(t, r.broker.Check("ann", []string{"apy"}, false), sandbox.ReasonPermission, "it has api")
	Refused(t, r.broker.Check("ann", []string{"api"}, true), sandbox.ReasonPermission, "allow_in_sessions")
	want(t, "grants described", len(r.broker.Describe("ann"))*10+len(r.broker.Describe("bob")), 10)
}

func TestSeveralGrants(t *testing.T) {
	r := newRig(t, broker.Grant{}, nil)
	grants := map[string]broker.Grant{}
	for _, name := range []string{"a", "b", "c"} {
		grants[name] = broker.Grant{
			BaseURL: r.api.URL, Callers: []string{"*"}, Routes: routes("GET /both", "GET /"+name),
			Credential: broker.Credential{Minter: broker.Secret{Value: "secret-" + name}},
		}
	}
	b := Must(broker.New(broker.Config{Grants: grants}))
	call := run{Must(b.Begin(broker.Use{Grants: []string{"a", "b", "a"}})), t}
	want(t, "a route of both", strings.Contains(call.get("/both").Error.Message, "host.use"), true)
	want(t, "a grant that was not named", call.get("/c").Error.Code+call.raw(`{"grant":"c","method":"GET","path":"/c"}`).Error.Code, "routeroute")
	call.get("/a")
	call.raw(`{"grant":"b","method":"GET","path":"/both"}`)
	seen := r.take()
	want(t, "the credentials", seen[0].Header.Get("Authorization")+seen[1].Header.Get("Authorization"), "Bearer secret-aBearer secret-b")
}

func TestTLS(t *testing.T) {
	api := httptest.NewTLSServer(http.NotFoundHandler())
	defer api.Close()
	trusted := x509.NewCertPool()
	trusted.AddCert(api.Certificate())
	for roots, wanted := range map[*x509.CertPool]string{trusted: "404", nil: "0the API gave no answer: its certificate is not trusted"} {
		b := Must(broker.New(broker.Config{Grants: map[string]broker.Grant{"a": {BaseURL: api.URL, RootCAs: roots, Callers: []string{"*"}, Routes: routes("GET /")}}}))
		a := run{Must(b.Begin(broker.Use{Grants: []string{"a"}})), t}.get("/")
		want(t, "the answer", fmt.Sprint(a.Status, a.Error.Message), wanted)
	}
}

func TestAKeyWithADummyPassword(t *testing.T) {
	r := newRig(t, broker.Grant{Credential: broker.Credential{Basic: true, Minter: broker.Secret{Value: "the-real-key:X"}}}, func(w http.ResponseWriter, req *http.Request) {
		_, _ = w.Write([]byte(req.URL.Path))
	})
	want(t, "the dummy", r.begin().get("/x/Xavier").Status, 200)
	want(t, "the key", r.begin().get("/x/the-real-key").Error.Code, "credential")
}
