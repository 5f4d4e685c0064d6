// Package testkit starts the real things that tests run against, such as a provider, a server, a daemon or
// a database, and has the assertions that many tests share. What it starts for a test is stopped when that
// test ends.
package testkit

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/privatefs"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/npm"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/server"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

// Must returns value, and panics on an error, which fails the test with its stack.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Skip skips a suite that this machine cannot run, except in CI, where that is a failure.
func Skip(tb testing.TB, why string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatal("CI may not skip this: " + why)
	}
	tb.Skip(why)
}

// DockerHost returns the test engine's address, from DOCKER_HOST. If that is not set, it calls [Skip].
func DockerHost(tb testing.TB) string {
	tb.Helper()
	host := os.Getenv("DOCKER_HOST")
	if host == "" {
		Skip(tb, "DOCKER_HOST is not set: run `export $(make -s test-engine)`")
	}
	return host
}

// PinnedGVisor returns the version of gVisor that docker/gvisor/go.mod pins.
func PinnedGVisor(tb testing.TB) string {
	tb.Helper()
	mainModule := Must(exec.CommandContext(tb.Context(), "go", "env", "GOMOD").Output())
	pins := Must(os.ReadFile(filepath.Join(filepath.Dir(string(mainModule)), "docker", "gvisor", "go.mod")))
	return string(regexp.MustCompile(`gvisor\.dev/gvisor (v\S+)`).FindSubmatch(pins)[1])
}

// Eventually polls until condition is true, and fails the test after a minute. The argument what completes
// the message "gave up waiting until".
func Eventually(tb testing.TB, what string, condition func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatal("gave up waiting until " + what)
		}
	}
}

// Refused reports an error unless err is a refusal for the wanted reason whose message contains words.
func Refused(tb testing.TB, err error, want sandbox.Reason, words string) {
	tb.Helper()
	if got, _ := sandbox.NotDispatchedReason(err); got != want || !strings.Contains(err.Error(), words) {
		tb.Errorf("got %v, want a refusal for %s that says %q", err, want, words)
	}
}

// JS returns a request to run JavaScript.
func JS(code string) sandbox.Request {
	return sandbox.Request{Language: sandbox.LanguageJavaScript, Code: code}
}

// Python returns a request to run Python.
func Python(code string) sandbox.Request {
	return sandbox.Request{Language: sandbox.LanguagePython, Code: code}
}

// Value runs JavaScript and returns its value. It ends the test unless the outcome is ok.
func Value(tb testing.TB, runner sandbox.Runner, code string) string {
	tb.Helper()
	res, err := runner.Run(context.Background(), JS(code))
	if err != nil || res.Outcome != sandbox.OutcomeOK {
		tb.Fatalf("%s: got %v, %v, %+v", code, err, res.Outcome, res.Error)
	}
	return res.Value
}

// Wasm starts the wasm provider for one test. With the default cache folder, the provider has the shipped
// simulators. If the simulators or the engine are missing, Wasm builds or downloads them first.
func Wasm(tb testing.TB, config wasm.Config) *sandbox.Provider {
	tb.Helper()
	config.ShippedSimulators = config.ShippedSimulators || config.CacheDir == ""
	if config.CacheDir == "" && !npm.HasShipped(Must(privatefs.CacheDir(""))) {
		Must(wasm.FetchPackages(tb.Context(), ""))
	}
	provider, err := wasm.New(tb.Context(), config)
	if errors.Is(err, wasm.ErrSimulatorsNotFound) {
		Must(wasm.BuildSimulators(tb.Context(), config.CacheDir))
		provider, err = wasm.New(tb.Context(), config)
	}
	if errors.Is(err, wasm.ErrEngineNotFound) {
		config.EnginePath = Must(wasm.FetchEngine(tb.Context(), ""))
		provider, err = wasm.New(tb.Context(), config)
	}
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = provider.Close() })
	return provider
}

// Manager starts a session manager for one test.
func Manager(tb testing.TB, provider *sandbox.Provider, config sessions.Config) *sessions.Manager {
	tb.Helper()
	manager := Must(sessions.NewManager(provider, config))
	tb.Cleanup(func() { _ = manager.Close() })
	return manager
}

// Session opens a session for one test.
func Session(tb testing.TB, provider *sandbox.Provider) *sessions.Session {
	tb.Helper()
	session, _, err := Manager(tb, provider, sessions.Config{}).Open(tb.Context(), sessions.Options{})
	return Must(session, err)
}

// Names authenticates a token "token-NAME" as the caller NAME.
type Names struct{}

// Authenticate implements [server.Authenticator].
func (Names) Authenticate(_ context.Context, token string) (server.Caller, error) {
	if name, ok := strings.CutPrefix(token, "token-"); ok {
		return server.Caller{Name: name}, nil
	}
	return server.Caller{}, server.ErrUnknownToken
}

// Serve starts a server on loopback, for HTTP/1 and unencrypted HTTP/2. By default it has the wasm provider
// and [Names].
func Serve(tb testing.TB, config server.Config) *httptest.Server {
	tb.Helper()
	if config.Provider == nil {
		config.Provider = Wasm(tb, wasm.Config{})
	}
	if config.Callers == nil {
		config.Callers = Names{}
	}
	handler := Must(server.New(config))
	httpServer := httptest.NewUnstartedServer(handler)
	httpServer.Config.Protocols = new(http.Protocols)
	httpServer.Config.Protocols.SetHTTP1(true)
	httpServer.Config.Protocols.SetUnencryptedHTTP2(true)
	httpServer.Start()
	tb.Cleanup(func() {
		_ = handler.Close()
		httpServer.CloseClientConnections()
		httpServer.Close()
	})
	return httpServer
}

// Client returns a client with the token that [Names] accepts for caller.
func Client(tb testing.TB, url, caller string) *client.Client {
	tb.Helper()
	c := Must(client.New(client.Config{URL: url, Token: "token-" + caller}))
	tb.Cleanup(func() { _ = c.Close() })
	return c
}

// RandomBytes returns the same bytes for the same seed. They do not compress, and no two chunks of them are alike.
func RandomBytes(seed byte, size int) []byte {
	data := make([]byte, size)
	Must(rand.NewChaCha8([32]byte{seed}).Read(data))
	return data
}
