package wasm

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	"github.com/plimsoll-sandbox/plimsoll/guest"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// withRawHost gives cells the private host functions as the global raw, as if they had broken out of the scripts.
func withRawHost(t *testing.T) *backend {
	t.Helper()
	dir := t.TempDir()
	must(0, os.CopyFS(dir, guest.WasmScripts()))
	boot := filepath.Join(dir, "wasm", "boot.js")
	const leak = "\n{ const start = module.exports; module.exports = (host, code) => start(globalThis.raw = host, code) }"
	must(0, os.WriteFile(boot, append(must(os.ReadFile(boot)), leak...), 0o600))
	binary := must(os.ReadFile(must(FetchEngine(t.Context(), ""))))
	options := quickjs.Options{Engine: func() ([]byte, error) { return binary, nil }, Scripts: os.DirFS(dir), Host: hostFunctions(), MemoryBytes: defaultMemory}
	b := newBackend(must(quickjs.NewRuntime(t.Context(), options)), options, sandbox.Limits{}.WithDefaults(), 1<<30)
	t.Cleanup(func() { _ = b.Close() })
	return b
}

func TestTheHostFunctionGivesNothingAway(t *testing.T) {
	const credential = "secret-4f9a1c77d2e0b8a6"
	reached := make(chan string, 10)
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reached <- r.Method + " " + r.RequestURI
		_, _ = fmt.Fprintf(w, `{"self": "http://%s/a/1", "marker": "the-control", "echo": %q}`, r.Host, map[string]http.Header{"/a/echo": r.Header}[r.URL.Path])
	}))
	defer api.Close()
	grants := must(broker.New(broker.Config{Grants: map[string]broker.Grant{"a": {
		BaseURL: api.URL, Callers: []string{"*"}, Routes: []broker.Route{{Method: "GET", Path: "/a/{id}"}},
		Credential: broker.Credential{Minter: broker.Secret{Value: credential}},
	}}}))
	host := must(grants.Begin(broker.Use{Grants: []string{"a"}}))
	in := must(withRawHost(t).Start(t.Context(), sandbox.StartOptions{})).(*instance)
	defer in.Close()
	done := must(in.Exec(t.Context(), sandbox.Call{Timeout: time.Minute, Stdout: io.Discard, Stderr: io.Discard, Host: host, Request: &sandbox.Request{
		Language: sandbox.LanguageJavaScript,
		Code: `var kept = [await host.get("/a/1")];
for (const head of [{ path: "/a/.." }, { method: "DELETE" }, { headers: { host: "b" } }, { grant: "b" }, { url: "/" }]) {
  raw.send(1e6, JSON.stringify({ method: "GET", path: "/a/2", ...head }) + "\n");
}
kept.push(await host.get("/a/echo").catch((e) => e))`,
	}}))
	if calls, _ := host.End(); done.Outcome != sandbox.OutcomeOK || len(calls) != 7 || len(reached) != 2 || <-reached+<-reached != "GET /a/1GET /a/echo" {
		t.Errorf("got %+v with %+v", done.Error, calls)
	}
	for text, there := range map[string]bool{"the-control": true, credential: false, api.Listener.Addr().String(): false} {
		if bytes.Contains(in.vm.Memory(), []byte(text)) != there {
			t.Errorf("%q is in the guest's memory: %t", text, !there)
		}
	}
}
