package mcptool

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

func TestPlainHTTPStaysOnLoopback(t *testing.T) {
	for config, allowed := range map[HTTPConfig]bool{
		{Addr: "127.0.0.1:0"}: true, {Addr: "[::1]:0"}: true, {Addr: ":0", AllowPlain: true}: true, {Addr: ":0", TLSCert: "cert.pem"}: true,
		{Addr: ":0"}: false, {Addr: "0.0.0.0:0"}: false, {Addr: "8751"}: false,
	} {
		if err := config.check(); (err == nil) != allowed {
			t.Errorf("%+v: %v", config, err)
		}
	}
}

type withToken struct{ http.RoundTripper }

func (w withToken) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer token")
	return w.RoundTripper.RoundTrip(r)
}

// The Go client first tries the revision that has no connections.
func TestTheNewestClientKeepsStateOverTLS(t *testing.T) {
	for mode, wantVersion := range map[StateMode]string{StateAuto: statelessVersion, StateConnection: "2025-11-25"} {
		t.Run(string(mode), func(t *testing.T) { testTheNewestClient(t, mode, wantVersion) })
	}
}

func testTheNewestClient(t *testing.T, mode StateMode, wantVersion string) {
	provider := Wasm(t, wasm.Config{})
	s := New(Config{
		Backend:        Embedded{Provider: provider, Sessions: Manager(t, provider, sessions.Config{}), Memory: admit.NewMemory(admit.MemoryConfig{Limit: 1 << 30}), Owner: "default"},
		MaxOutputBytes: 100, MaxConnections: 1, State: mode, Logger: slog.New(slog.DiscardHandler),
	})
	defer s.close()
	cert, key := Certificate(t)
	listener, scheme, err := listen(t.Context(), slog.New(slog.DiscardHandler), HTTPConfig{Addr: "127.0.0.1:0", TLSCert: cert, TLSKey: key})
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: s.handler(func(context.Context, string, *http.Request) (*auth.TokenInfo, error) {
		return &auth.TokenInfo{UserID: "alice", Extra: map[string]any{"floor": sandbox.IsolationProcess}}, nil
	}, time.Hour)}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(Must(os.ReadFile(cert)))
	chat := Must(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.StreamableClientTransport{
		Endpoint:   scheme + listener.Addr().String() + endpoint,
		HTTPClient: &http.Client{Transport: withToken{&http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}}}},
	}, nil))
	defer chat.Close()
	if got := chat.InitializeResult().ProtocolVersion; got != wantVersion {
		t.Errorf("the revision is %s", got)
	}
	var res *mcp.CallToolResult
	arguments := map[string]any{}
	for _, code := range []string{"let a = 6", "a * 7"} {
		arguments["code"] = code
		res = Must(chat.CallTool(t.Context(), &mcp.CallToolParams{Name: "executeCode", Arguments: arguments}))
		arguments["sandbox"] = res.StructuredContent.(map[string]any)["sandbox"]
	}
	if text := res.Content[0].(*mcp.TextContent).Text; !strings.Contains(text, `"value":"42"`) {
		t.Errorf("got %s", text)
	}
}

func TestOneConversationCannotHoldEveryLargeSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		entered, finish := make(chan string, 2*largeAtOnce), make(chan struct{})
		handler := auth.RequireBearerToken(func(context.Context, string, *http.Request) (*auth.TokenInfo, error) {
			return &auth.TokenInfo{UserID: "gateway", Expiration: time.Now().Add(time.Hour)}, nil
		}, nil)(limitLarge(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			entered <- r.Header.Get("Mcp-Session-Id")
			<-finish
		})))
		send := func(session string, count int) {
			for range count {
				r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, endpoint, bytes.NewReader(make([]byte, smallBytes+1)))
				r.Header = http.Header{"Authorization": {"Bearer token"}, "Mcp-Session-Id": {session}}
				go handler.ServeHTTP(httptest.NewRecorder(), r)
			}
			synctest.Wait()
		}
		send("busy", largeAtOnce)
		held := len(entered)
		send("other", 1)
		if held != largePerSession || len(entered) != held+1 {
			t.Errorf("one conversation holds %d slots, and another got %d", held, len(entered)-held)
		}
		close(finish)
		synctest.Wait()
		if len(entered) != largeAtOnce+1 {
			t.Errorf("only %d requests got their turn", len(entered))
		}
	})
}

func TestProgressIsBoundedAndSplitsNoCharacter(t *testing.T) {
	var live liveOutput
	live.add(sandbox.Chunk{Stream: sandbox.Stdout, Data: []byte(strings.Repeat("€", progressBytes) + "\xc3")})
	if text := live.take(); text == "" || len(text) > progressBytes || !utf8.ValidString(text) {
		t.Errorf("got %q", text)
	}
	live.add(sandbox.Chunk{Stream: sandbox.Stderr, Data: []byte("!")})
	live.add(sandbox.Chunk{Stream: sandbox.Stdout, Data: []byte("\xa9")})
	if text := live.take(); text != "é!" {
		t.Errorf("got %q", text)
	}
}

func TestAnEmbeddedCallIsMadeAgainWhileTheProcessIsBusy(t *testing.T) {
	provider := Wasm(t, wasm.Config{})
	attempts := 0
	manager := Manager(t, provider, sessions.Config{Admit: func(context.Context, string) (func(), error) {
		if attempts++; attempts == 1 {
			return nil, admit.Busy("not yet")
		}
		return func() {}, nil
	}})
	backend := Embedded{Provider: provider, Sessions: manager, Memory: admit.NewMemory(admit.MemoryConfig{Limit: 1 << 30})}
	if got := Value(t, Must(backend.open(t.Context(), "", "", 0, client.Access{})), "6 * 7"); got != "42" || attempts != 2 {
		t.Errorf("got %s at attempt %d", got, attempts)
	}
}
