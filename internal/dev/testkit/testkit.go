// Package testkit starts the real parts that tests run against.
package testkit

import (
	"context"
	"errors"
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

// DockerHost is the test engine's address. Without one, the test is skipped.
func DockerHost(tb testing.TB) string {
	tb.Helper()
	host := os.Getenv("DOCKER_HOST")
	if host == "" {
		Skip(tb, "DOCKER_HOST is not set: run `export $(make -s test-engine)`")
	}
	return host
}

// PinnedGVisor is the version of gVisor that docker/gvisor/go.mod pins.
func PinnedGVisor(tb testing.TB) string {
	tb.Helper()
	mainModule := Must(exec.CommandContext(tb.Context(), "go", "env", "GOMOD").Output())
	pins := Must(os.ReadFile(filepath.Join(filepath.Dir(string(mainModule)), "docker", "gvisor", "go.mod")))
	return string(regexp.MustCompile(`gvisor\.dev/gvisor (v\S+)`).FindSubmatch(pins)[1])
}

// Eventually waits, generously, for a condition.
func Eventually(tb testing.TB, what string, condition func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatal("gave up waiting until " + what)
		}
	}
}

// Refused fails unless err is a refusal with this reason that has the given words.
func Refused(tb testing.TB, err error, want sandbox.Reason, words string) {
	tb.Helper()
	if got, _ := sandbox.NotDispatchedReason(err); got != want || !strings.Contains(err.Error(), words) {
		tb.Errorf("got %v, want a refusal for %s that says %q", err, want, words)
	}
}

// JS is a request for some JavaScript.
func JS(code string) sandbox.Request {
	return sandbox.Request{Language: sandbox.LanguageJavaScript, Code: code}
}

// Value runs JavaScript that must succeed.
func Value(tb testing.TB, runner sandbox.Runner, code string) string {
	tb.Helper()
	res, err := runner.Run(context.Background(), JS(code))
	if err != nil || res.Outcome != sandbox.OutcomeOK {
		tb.Fatalf("%s: got %v, %v, %+v", code, err, res.Outcome, res.Error)
	}
	return res.Value
}

// Wasm starts the wasm provider for one test. With the default cache, it has the shipped simulators.
func Wasm(tb testing.TB, config wasm.Config) *sandbox.Provider {
	tb.Helper()
	config.ShippedSimulators = config.ShippedSimulators || config.CacheDir == ""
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

// Serve starts a server on loopback. By default it has the wasm provider and [Names].
func Serve(tb testing.TB, config server.Config) *httptest.Server {
	tb.Helper()
	if config.Provider == nil {
		config.Provider = Wasm(tb, wasm.Config{})
	}
	if config.Callers == nil {
		config.Callers = Names{}
	}
	handler := Must(server.New(config))
	listening := httptest.NewUnstartedServer(handler)
	listening.Config.Protocols = new(http.Protocols)
	listening.Config.Protocols.SetHTTP1(true)
	listening.Config.Protocols.SetUnencryptedHTTP2(true)
	listening.Start()
	tb.Cleanup(func() {
		_ = handler.Close()
		listening.CloseClientConnections()
		listening.Close()
	})
	return listening
}

// Client returns a client for the named caller.
func Client(tb testing.TB, url, caller string) *client.Client {
	tb.Helper()
	c := Must(client.New(client.Config{URL: url, Token: "token-" + caller}))
	tb.Cleanup(func() { _ = c.Close() })
	return c
}
