package e2b_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/conformance"
	"github.com/plimsoll-sandbox/plimsoll/providers/e2b"
	"github.com/plimsoll-sandbox/plimsoll/providers/e2b/internal/service"
	"github.com/plimsoll-sandbox/plimsoll/providers/e2b/internal/standin"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
	"github.com/plimsoll-sandbox/plimsoll/sessions/sqlite"
)

func newStandIn(t *testing.T) (*standin.StandIn, e2b.Config) {
	DockerHost(t)
	t.Parallel()
	s := standin.New(t)
	return s, e2b.Config{APIKey: standin.APIKey, APIURL: s.URL, SandboxURL: s.URL, Boxes: sandbox.Boxes{PoolSize: -1}}
}

func start(t *testing.T, config e2b.Config) *sandbox.Provider {
	t.Helper()
	provider, err := e2b.New(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = provider.Close() })
	return provider
}

// stored opens a session whose box is kept.
func stored(t *testing.T, provider *sandbox.Provider, dir string) (_ *sessions.Session, stop func()) {
	store := Must(sqlite.Open(dir))
	manager := Must(sessions.NewManager(provider, sessions.Config{Store: store}))
	session, _, err := manager.Open(t.Context(), sessions.Options{Key: "k"})
	stop = func() { _, _ = manager.Close(), store.Close() }
	return Must(session, err), stop
}

func TestLive(t *testing.T) {
	if os.Getenv("E2B_API_KEY") == "" {
		t.Skip("E2B_API_KEY is not set")
	}
	provider := start(t, e2b.Config{APIKey: os.Getenv("E2B_API_KEY"), Template: os.Getenv("SANDBOX_E2B_TEMPLATE"), Domain: os.Getenv("E2B_DOMAIN")})
	if desc := provider.Describe(); desc.Isolation != sandbox.IsolationVM {
		t.Errorf("got %s: %q", desc.Isolation, desc.Evidence.Facts)
	}
	conformance.Run(t, provider)
}

func TestTheOfficialSDKTakesTheStandInForE2B(t *testing.T) {
	s, _ := newStandIn(t)
	if _, err := os.Stat("testdata/node_modules"); err != nil {
		Skip(t, "the e2b package is not installed: run make test")
	}
	cmd := exec.CommandContext(t.Context(), "node", "testdata/official.js")
	cmd.Env = []string{"E2B_API_KEY=" + standin.APIKey, "E2B_API_URL=" + s.URL, "E2B_SANDBOX_URL=" + s.URL}
	if output, err := cmd.CombinedOutput(); err != nil || len(s.Sandboxes()) > 0 {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestConformance(t *testing.T) {
	s, config := newStandIn(t)
	config.PoolSize = 1
	provider := start(t, config)
	t.Run("suite", func(t *testing.T) { conformance.Run(t, provider) })
	if _ = provider.Close(); len(s.Sandboxes()) > 0 {
		t.Error("sandboxes were left:", len(s.Sandboxes()))
	}
}

func TestAContainerDoesNotEarnVM(t *testing.T) {
	s, config := newStandIn(t)
	whys := map[string]string{"--pid=": "first PID namespace"}
	if Must(os.Readlink("/proc/self/ns/pid")) == "pid:[4026531836]" {
		whys["--pid=host"] = "forks show in another box"
	}
	for flag, why := range whys {
		s.DockerArgs = []string{flag}
		provider := start(t, config)
		if desc := provider.Describe(); desc.Isolation != sandbox.IsolationContainer || !strings.Contains(fmt.Sprint(desc.Evidence.Facts), why) {
			t.Errorf("with %s: %s, %q", flag, desc.Isolation, desc.Evidence.Facts)
		}
		_, err := provider.Sandbox.RunJavaScript(t.Context(), sandbox.Request{Code: "1", MinimumIsolation: sandbox.IsolationVM})
		Refused(t, err, sandbox.ReasonIsolation, "container")
	}
}

func TestWhatIsWrongIsNamed(t *testing.T) {
	s, good := newStandIn(t)
	for want, change := range map[string]func(*e2b.Config){
		"E2B_API_KEY":               func(c *e2b.Config) { c.APIKey = "" },
		"401: Invalid API key":      func(c *e2b.Config) { c.APIKey = "another" },
		"template 'none' not found": func(c *e2b.Config) { c.Template = "none" },
		"neither an https address":  func(c *e2b.Config) { c.APIURL = "ftp://127.0.0.1" },
		"the expiry must be":        func(c *e2b.Config) { c.Expiry = 2 * time.Hour },
		"not the limits":            func(c *e2b.Config) { c.Limits.MemoryBytes = 512 << 20 },
	} {
		config := good
		change(&config)
		if _, err := e2b.New(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	s.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if all := s.Sandboxes(); req.Method == http.MethodGet {
			all[0].AllowInternetAccess = new(true)
			standin.Answer(w, http.StatusOK, all[0])
		} else {
			next.ServeHTTP(w, req)
		}
	})
	if _, err := e2b.New(t.Context(), good); err == nil || !strings.Contains(err.Error(), "traffic off") || len(s.Sandboxes()) > 0 {
		t.Errorf("a sandbox with the internet gave %v, and %d are left", err, len(s.Sandboxes()))
	}
}

func TestRateLimitsAndLostAnswers(t *testing.T) {
	s, config := newStandIn(t)
	provider := start(t, config)
	var creates atomic.Int64
	onCreate := func(times int64, meddle func(http.ResponseWriter, *http.Request, http.Handler)) {
		Eventually(t, "no sandbox is left", func() bool { return len(s.Sandboxes()) == 0 })
		creates.Store(0)
		s.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			if req.Method+req.URL.Path == "POST/v2/sandboxes" && creates.Add(1) <= times {
				meddle(w, req, next)
			} else {
				next.ServeHTTP(w, req)
			}
		})
	}
	limit := func(seconds string) func(http.ResponseWriter, *http.Request, http.Handler) {
		return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.Header().Set("Retry-After", seconds)
			standin.Answer(w, http.StatusTooManyRequests, "Rate limit exceeded")
		}
	}
	onCreate(1, limit("1"))
	if began := time.Now(); Value(t, provider.Sandbox, "6 * 7") != "42" || time.Since(began) < time.Second || creates.Load() != 2 {
		t.Error("Retry-After was not kept, or there were not two tries:", creates.Load())
	}
	onCreate(99, limit("600"))
	_, err := provider.Sandbox.Run(t.Context(), JS("1"))
	Refused(t, err, sandbox.ReasonCapacity, "Rate limit exceeded")

	onCreate(1, func(_ http.ResponseWriter, req *http.Request, next http.Handler) {
		next.ServeHTTP(httptest.NewRecorder(), req)
		panic(http.ErrAbortHandler)
	})
	session := Session(t, provider)
	Value(t, session, "1")
	all := s.Sandboxes()
	if len(all) != 1 || creates.Load() != 2 {
		t.Fatalf("after a lost answer there are %d sandboxes, of %d", len(all), creates.Load())
	}
	if made := all[0]; made.AccessToken == "" || *made.AllowInternetAccess || *made.Network.AllowPublicTraffic || time.Until(made.EndAt) > 5*time.Minute {
		t.Errorf("got %+v", made)
	}
}

func TestDroppedStreamsRestartsAndExpiry(t *testing.T) {
	s, config := newStandIn(t)
	config.PauseAfter = 100 * time.Millisecond
	dir := t.TempDir()
	provider := start(t, config)
	session, stop := stored(t, provider, dir)
	cell := func(want string, fresh bool) {
		t.Helper()
		res := Must(session.Run(t.Context(), JS(`var fs = require('fs'), n = (globalThis.n ?? 0) + 1
			fs.appendFileSync('log', String(n)); n + ' ' + fs.readFileSync('log')`)))
		if res.Value != want || res.State.FreshInterpreter != fresh {
			t.Fatalf("got %s with %+v and %+v, want %s", res.Value, res.State, res.Error, want)
		}
	}
	cell("'1 1'", true)
	s.DropStreams()
	time.Sleep(time.Second) // A call that is sent before the drop is known is lost.
	cell("'2 12'", false)

	stop()
	_ = provider.Close()
	session, stop = stored(t, start(t, config), dir)
	defer stop()
	// The start-up run's box is removed in the background. If that met the outage, it would stay until it expired.
	Eventually(t, "only the session's box is left", func() bool { return len(s.Sandboxes()) == 1 })
	s.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		standin.Answer(w, http.StatusServiceUnavailable, "Down")
	})
	_, err := session.Run(t.Context(), JS("n++"))
	Refused(t, err, sandbox.ReasonEnvironment, "503: Down")
	s.Intercept(nil)
	cell("'3 123'", false)

	req := JS("fs.appendFileSync('log', 'lost'); console.log('running'); for (;;);")
	req.OnOutput = func(sandbox.Chunk) { s.DropStreams() }
	if res := Must(session.Run(t.Context(), req)); res.Outcome != sandbox.OutcomeLost || res.State.StateKept || !res.State.FilesPersist {
		t.Errorf("a stream that dropped in mid-call gave %s, %+v", res.Outcome, res.State)
	}
	cell("'1 1231'", true)
	Eventually(t, "the lost box is gone", func() bool { return len(s.Sandboxes()) == 1 })

	s.End(s.Sandboxes()[0].ID)
	Must(session.ListFiles(t.Context())) // This finds the box gone, where a cell might be lost in it.
	cell("'1 12311'", true)
}

func TestABoxLivesOnlyWhileItIsRenewed(t *testing.T) {
	s, config := newStandIn(t)
	config.Expiry = 15 * time.Second
	session := Session(t, start(t, config))
	Value(t, session, "var n = 1")
	time.Sleep(config.Expiry + time.Second) // This is also three keep-alives' silence.
	Value(t, session, "n")
	// From E2B's side, this is a daemon that has crashed.
	s.Intercept(func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) })
	Eventually(t, "it has expired", func() bool { return len(s.Sandboxes()) == 0 })
}

func TestASilentStreamIsGivenUp(t *testing.T) {
	s, _ := newStandIn(t)
	api := &service.Client{HTTP: http.DefaultClient, APIKey: standin.APIKey, APIURL: s.URL, SandboxURL: s.URL}
	made := Must(api.Create(t.Context(), service.NewSandbox{TemplateID: standin.Template, Timeout: 300}))
	s.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		req.Header.Del("Keepalive-Ping-Interval")
		next.ServeHTTP(w, req)
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	err := api.Agent(&made).Start(ctx, service.Command{Cmd: "sleep", Args: []string{"600"}}, time.Second, func(*service.Event) {})
	if err == nil || ctx.Err() != nil {
		t.Error("got", err)
	}
}
