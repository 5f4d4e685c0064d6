package broker_test

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
)

func TestAnEchoedCredentialEndsTheGrant(t *testing.T) {
	wrapped := base64.StdEncoding.EncodeToString([]byte("Authorization: Bearer " + secret))
	echoes := map[string]string{
		"plain": secret, "json": strings.ReplaceAll(string(Must(json.Marshal(secret))), "/", `\/`), "url": url.QueryEscape(secret),
		"hex": hex.EncodeToString([]byte(secret)), "wrapped": wrapped[:40] + "\r\n" + wrapped[40:], "utf16": strings.Join(strings.Split(secret, ""), "\x00"),
		"header": "", "gzip": "",
	}
	for offset := range 3 {
		text := []byte("Bearer "[offset:] + secret + "!")
		echoes[fmt.Sprint("std", offset)], echoes[fmt.Sprint("web", offset)] = base64.StdEncoding.EncodeToString(text), base64.URLEncoding.EncodeToString(text)
	}
	r := newRig(t, broker.Grant{}, func(w http.ResponseWriter, req *http.Request) {
		name := strings.TrimPrefix(req.URL.Path, "/x/")
		switch name {
		case "header":
			w.Header().Set("Etag", secret)
		case "gzip":
			w.Header().Set("Content-Encoding", "gzip")
			zipped := gzip.NewWriter(w)
			_, _ = io.WriteString(zipped, secret)
			_ = zipped.Close()
			return
		}
		_, _ = io.WriteString(w, "before "+echoes[name]+" after")
	})
	for name := range echoes {
		run := r.begin()
		want(t, "the control", run.get("/x/none").body, "before  after")
		a := run.get("/x/" + name)
		want(t, name, a.Error.Code+a.body, "credential")
		want(t, name+", then", run.get("/x/none").Error.Code, "credential")
		want(t, "calls sent", len(r.take()), 2)
	}
	if log := r.log.String(); !strings.Contains(log, "echoed") || strings.Contains(log, secret) {
		t.Error("the log:", log)
	}
}

func TestTheAddressIsHidden(t *testing.T) {
	r := newRig(t, broker.Grant{BaseURL: "/v1/"}, func(w http.ResponseWriter, req *http.Request) {
		base := "http://" + req.Host + "/v1"
		w.Header().Set("Link", fmt.Sprintf(`<%s/x/a?q=1,2>; rel="next", <?q=9>; rel="last", <https://other.test/>; rel="help"`, base))
		w.Header().Set("Location", "/v1/x/b")
		w.Header().Set("Set-Cookie", "a=b")
		w.Header().Set("X-Served-By", req.Host)
		w.Header().Set("X-Ratelimit-Remaining", "3")
		w.WriteHeader(http.StatusFound)
		_, _ = fmt.Fprintf(w, `["%[1]s/x/1","%[2]s","%[1]s","%[1]s?a","%[1]s0/b","%[3]s","at %[4]s.","//%[4]s/v1/c","http://%[4]s0/"]`,
			base, strings.ReplaceAll(strings.ToUpper(base)+"/x", "/", `\/`), url.QueryEscape(base+"/x"), req.Host)
	})
	a := r.begin().get("/x/1")
	want(t, "the body", a.body, `["/x/1","\/x","/","/?a","http://api.invalid/v10/b","%2Fx","at api.invalid.","/c","http://api.invalid/"]`)
	want(t, "the links", a.Headers["link"], `</x/a?q=1,2>; rel="next", </x/1?q=9>; rel="last"`)
	want(t, "the headers", a.Headers["location"]+a.Headers["set-cookie"]+a.Headers["x-served-by"]+a.Headers["x-ratelimit-remaining"], "/x/b3")
	want(t, "calls, with no redirect followed", len(r.take()), 1)

	r.api.Close()
	run := r.begin()
	want(t, "a network error", run.call("POST", "/x", "").Error.Code, "upstream")
	want(t, "its message", run.call("POST", "/x", "").Error.Message, "the API gave no answer: the connection was refused")
	calls, _ := run.End()
	want(t, "sent", calls[1].Sent, false)
}

func describe(baseURL, text string) string {
	grant := broker.Grant{BaseURL: baseURL, Callers: []string{"*"}, Routes: routes("GET /"), Description: text}
	return Must(broker.New(broker.Config{Grants: map[string]broker.Grant{"api": grant}})).Describe("ann")[0].Description
}

func TestOtherHostsAreLeftAlone(t *testing.T) {
	const others = "a@shop.test www.shop.test https://shop.test.other.test/ myshop.test"
	want(t, "the text", describe("https://shop.test", others+" http://SHOP.test/a https://shop.test:443/b shop.test"), others+" /a /b api.invalid")
	want(t, "another port", describe("https://shop.test:8443", "shop.test https://shop.test/a"), "api.invalid https://api.invalid/a")
	want(t, "a host that is a word", describe("https://crm/v1", "the crm at https://crm/v1/a"), "the crm at /a")
}

func FuzzHidingTheAddress(f *testing.F) {
	f.Add(`"\/\/shop.test:8443/v1`, "https://shop.test:8443")
	f.Fuzz(func(t *testing.T, before, after string) {
		text := strings.ToValidUTF8(before+` https://shop.test:8443/v1/a" `+after, "")
		if got := describe("https://shop.test:8443/v1", text); !strings.Contains(got, ` /a" `) {
			t.Errorf("got %q", got)
		}
	})
}
