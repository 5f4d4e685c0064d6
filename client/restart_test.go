package client_test

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/daemon"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/server"
)

const asDaemon = "TEST_AS_DAEMON"

func TestMain(m *testing.M) {
	if os.Getenv(asDaemon) != "" {
		os.Exit(daemon.Main())
	}
	m.Run()
}

// process is a daemon that can be killed, and started again at the same address.
type process struct {
	env  []string
	addr string
	cmd  *exec.Cmd
}

func startProcess(t *testing.T) *process {
	t.Helper()
	p := &process{addr: "127.0.0.1:0", env: []string{
		asDaemon + "=1", "SANDBOX_PROVIDER=wasm", "PLIMSOLL_TOKEN=token-of-the-restart-test", "HOME=" + t.TempDir(),
		"PLIMSOLL_STATE_DIR=" + filepath.Join(t.TempDir(), "state"),
		"PLIMSOLL_CACHE_DIR=" + filepath.Dir(Must(wasm.FetchEngine(t.Context(), ""))),
	}}
	p.start(t)
	t.Cleanup(func() { p.stop(syscall.SIGKILL) })
	return p
}

func (p *process) start(t *testing.T) {
	t.Helper()
	p.cmd = exec.CommandContext(t.Context(), Must(os.Executable()))
	p.cmd.Env = append([]string{"PLIMSOLL_ADDR=" + p.addr}, p.env...)
	log := Must(p.cmd.StderrPipe())
	Must(0, p.cmd.Start())
	listening := regexp.MustCompile(`msg=listening url=http://(\S+)`)
	for lines := bufio.NewScanner(log); lines.Scan(); t.Log(lines.Text()) {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			p.addr = match[1]
			return
		}
	}
	t.Fatal("the daemon did not start")
}

func (p *process) stop(signal os.Signal) {
	_ = p.cmd.Process.Signal(signal)
	_ = p.cmd.Wait()
}

// inBackground starts a call, and returns what waits for it.
func inBackground[T any](call func() (T, error)) func() T {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = call()
		done <- err
	}()
	return func() T {
		err := <-done
		return Must(value, err)
	}
}

func TestCallsRideOutARestart(t *testing.T) {
	p := startProcess(t)
	c := Client(t, "http://"+p.addr, "of-the-restart-test")
	session := Must(c.OpenSession(t.Context(), client.SessionOptions{Key: "k"}))
	first := Must(session.Run(t.Context(), JS("globalThis.n = 0")))

	for _, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		p.stop(signal)
		ran := inBackground(func() (sandbox.Result, error) { return session.Run(t.Context(), JS(increment)) })
		rejoined := inBackground(func() (*client.Session, error) {
			return c.OpenSession(t.Context(), client.SessionOptions{Key: "k", Checkpoint: record.After(first.Record)})
		})
		p.start(t)
		if res := ran(); res.Outcome != sandbox.OutcomeOK || res.State.FreshInterpreter || rejoined().ID() != session.ID() {
			t.Errorf("after %v, got %s and %+v", signal, res.Outcome, res.State)
		}
	}

	started := make(chan struct{}, 1)
	req := JS(increment + "; console.log('running'); for (;;);")
	req.OnOutput = func(sandbox.Chunk) { started <- struct{}{} }
	ran := inBackground(func() (sandbox.Result, error) { return session.Run(t.Context(), req) })
	<-started
	p.stop(syscall.SIGKILL)
	p.start(t)
	if res := ran(); res.Outcome != sandbox.OutcomeLost || !res.State.RolledBack || !res.State.StateKept {
		t.Errorf("a call that was cut off gave %s and %+v", res.Outcome, res.State)
	}
	if n, records := Value(t, session, "n"), Must(session.Records(t.Context())); n != "2" || len(records) != 5 {
		t.Errorf("n is %s after %d calls", n, len(records))
	}
}

func TestADaemonThatIsShuttingDown(t *testing.T) {
	closed := Must(server.New(server.Config{Provider: Wasm(t, wasm.Config{}), Callers: Names{}}))
	Must(0, closed.Close())
	living := Serve(t, server.Config{}).Config.Handler
	// Each letter is the fate of one request: refused, or lost after it ran.
	fates := make(chan rune, 100)
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case fate := <-fates:
			if fate == 'r' {
				closed.ServeHTTP(w, r)
				return
			}
			living.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		default:
			living.ServeHTTP(w, r)
		}
	}))
	defer gateway.Close()
	front := gateway.URL
	plan := func(letters string) {
		for len(fates) > 0 {
			<-fates
		}
		for _, fate := range letters {
			fates <- fate
		}
	}
	plan("rlr")
	session := Must(Client(t, front, "a").OpenSession(t.Context(), client.SessionOptions{Key: "k"}))
	plan("rlr")
	if got := Value(t, session, increment); got != "1" || len(fates) > 0 {
		t.Errorf("got %s with %d fates left", got, len(fates))
	}

	impatient := Must(client.New(client.Config{URL: front, Token: "token-a", Reconnect: 200 * time.Millisecond}))
	session = Must(impatient.Session(t.Context(), session.ID()))
	for first, want := range map[string]bool{"r": true, "l": false} {
		plan(first + strings.Repeat("r", 50))
		_, err := session.Run(t.Context(), JS("1"))
		if _, nothingRan := sandbox.NotDispatchedReason(err); err == nil || nothingRan != want {
			t.Errorf("after %q and then only refusals, got %v", first, err)
		}
	}

	plan("l")
	if _, err := session.Fork(t.Context(), ""); err == nil || len(Must(impatient.Sessions(t.Context(), client.SessionFilter{}))) != 2 {
		t.Error("a fork whose answer was lost was sent again, or gave", err)
	}
	plan("l")
	if err := session.Close(t.Context()); err != nil {
		t.Error("a close whose answer was lost gave", err)
	}
}

func TestOtherRefusalsAreNotRepeated(t *testing.T) {
	attempts := 0
	p := &proxy{onRun: func(id string, _ *pb.RunRequest, _ forward) (*pb.RunResponse, error) {
		attempts++
		return nil, protoconv.EncodeError(sandbox.Refuse(sandbox.ReasonEnvironment, "the disk is full, so another program is shutting down"), id)
	}}
	session := Must(Client(t, p.start(t, Serve(t, server.Config{}).URL), "a").OpenSession(t.Context(), client.SessionOptions{}))
	_, err := session.Run(t.Context(), JS("1"))
	if Refused(t, err, sandbox.ReasonEnvironment, "disk is full"); attempts != 1 {
		t.Error("attempts:", attempts)
	}
}

func TestABusyDaemonIsAskedAgainAsItAdvises(t *testing.T) {
	var attempts, refusals atomic.Int32
	var advice atomic.Int64
	p := &proxy{onRun: func(id string, msg *pb.RunRequest, next forward) (*pb.RunResponse, error) {
		if attempts.Add(1); refusals.Add(-1) < 0 {
			return next(id, msg)
		}
		refusal := &sandbox.Refusal{Reason: sandbox.ReasonCapacity, Err: errors.New("busy"), RetryAfter: time.Duration(advice.Load())}
		return nil, protoconv.EncodeError(refusal, id)
	}}
	url := p.start(t, Serve(t, server.Config{}).URL)
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		config                 client.Config
		advice, giveUpAfter    time.Duration
		refusals, wantAttempts int32
	}{
		"advised":            {advice: ms, refusals: 3, wantAttempts: 4},
		"not advised":        {refusals: 1, wantAttempts: 1},
		"past the bound":     {advice: time.Hour, refusals: 1, wantAttempts: 1},
		"turned off":         {config: client.Config{BusyWait: -1}, advice: ms, refusals: 1, wantAttempts: 1},
		"never sent twice":   {config: client.Config{Reconnect: -1}, advice: ms, refusals: 1, wantAttempts: 1},
		"cancelled in pause": {config: client.Config{BusyWait: 3 * time.Hour}, advice: time.Hour, giveUpAfter: time.Second, refusals: 1, wantAttempts: 1},
	} {
		c.config.URL, c.config.Token = url, "token-a"
		daemon := Must(client.New(c.config))
		for _, runner := range []sandbox.Runner{daemon.Sandbox, Must(daemon.OpenSession(t.Context(), client.SessionOptions{}))} {
			attempts.Store(0)
			refusals.Store(c.refusals)
			advice.Store(int64(c.advice))
			ctx, cancel := context.WithTimeout(t.Context(), cmp.Or(c.giveUpAfter, time.Minute))
			res, err := runner.Run(ctx, JS("6 * 7"))
			cancel()
			if c.wantAttempts == 1 {
				Refused(t, err, sandbox.ReasonCapacity, "busy")
			} else if res.Value != "42" {
				t.Errorf("%s: got %v", name, err)
			}
			if attempts.Load() != c.wantAttempts {
				t.Errorf("%s: %d attempts", name, attempts.Load())
			}
		}
	}
}
