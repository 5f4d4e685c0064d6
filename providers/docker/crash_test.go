package docker_test

import (
	"bufio"
	"context"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/internal/daemon"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// With this variable, the test binary is plimsolld.
const beDaemon = "TEST_BE_DAEMON"

func TestMain(m *testing.M) {
	if os.Getenv(beDaemon) != "" {
		os.Args = os.Args[:1]
		os.Exit(daemon.Main())
	}
	if os.Getenv(beHolder) != "" {
		hold(os.Args[1], os.Args[2])
		return
	}
	os.Exit(m.Run())
}

func startDaemon(t *testing.T, runtime, cacheDir string) (*exec.Cmd, *client.Client) {
	t.Helper()
	const token = "a-token-for-this-test"
	cmd := exec.CommandContext(t.Context(), Must(os.Executable()))
	cmd.Env = []string{
		beDaemon + "=1", "DOCKER_HOST=" + os.Getenv("DOCKER_HOST"), "SANDBOX_PROVIDER=docker", "SANDBOX_DOCKER_RUNTIME=" + runtime,
		"PLIMSOLL_CACHE_DIR=" + cacheDir, "PLIMSOLL_ADDR=127.0.0.1:0", "PLIMSOLL_TOKEN=" + token, "PLIMSOLL_PAUSE_AFTER=1s",
		"PLIMSOLL_STATE_DIR=" + t.TempDir(), "PLIMSOLL_STORE=off",
	}
	log := bufio.NewScanner(Must(cmd.StderrPipe()))
	Must(0, cmd.Start())
	for listening := regexp.MustCompile(`msg=listening url=(\S+)`); log.Scan(); t.Log(log.Text()) {
		if match := listening.FindStringSubmatch(log.Text()); match != nil {
			return cmd, Must(client.New(client.Config{URL: match[1], Token: token}))
		}
	}
	t.Fatal("plimsolld did not start")
	return nil, nil
}

// mixed makes calls of every kind, and cancels a quarter of them at a random moment.
func mixed(t *testing.T, c *client.Client, worker, calls int) {
	random := rand.New(rand.NewPCG(uint64(worker), 0))
	var session *client.Session
	for i := range calls {
		if i%17 == 0 {
			if session != nil && i%2 == 0 {
				Must(0, session.Close(t.Context()))
			}
			session = Must(c.OpenSession(t.Context(), client.SessionOptions{}))
		}
		var runner sandbox.Runner = session
		if random.IntN(10) == 0 {
			runner = c.Sandbox
		}
		kind, ctx := random.IntN(3), t.Context()
		req := []sandbox.Request{JS("console.log(42)"), python("print(42)"), shell("sleep 100 & echo 42")}[kind]
		cancelled := random.IntN(4) == 0
		if cancelled {
			req = []sandbox.Request{JS("for (;;);"), python("while True: pass"), shell("sleep 100")}[kind]
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, time.Duration(random.IntN(300))*time.Millisecond)
			defer cancel()
		}
		res, err := runner.Run(ctx, req)
		if cancelled && err == nil && res.Outcome != sandbox.OutcomeInterrupted || !cancelled && (err != nil || res.Stdout.String() != "42\n") {
			t.Errorf("worker %d, call %d gave %s, %+v, %v", worker, i, res.Outcome, res.Error, err)
		}
	}
}

func TestACrashLeavesNoContainerBehind(t *testing.T) {
	eachRuntime(t, func(t *testing.T, runtime string) {
		neighbour, _ := start(t, docker.Config{Runtime: runtime, Boxes: sandbox.Boxes{PoolSize: -1}})
		theirs := Session(t, neighbour)
		Value(t, theirs, "var n = 1")

		o := newOwned(t)
		cmd, c := startDaemon(t, runtime, o.dir)
		var workers sync.WaitGroup
		for worker := range 2 {
			workers.Go(func() { mixed(t, c, worker, 100) })
		}
		workers.Wait()
		// Each worker leaves 4 of its 6 sessions open, and the pool has 2 boxes.
		Eventually(t, "only sessions and the pool have containers", func() bool { return len(o.list()) <= 2*4+2 })

		go func() { _, _ = c.Sandbox.Run(t.Context(), JS("for (;;);")) }()
		time.Sleep(200 * time.Millisecond) // The pool is now making a box.
		Must(0, cmd.Process.Kill())
		if _ = cmd.Wait(); len(o.list()) == 0 {
			t.Fatal("the crash left nothing to sweep")
		}

		next := Must(docker.New(t.Context(), docker.Config{Runtime: runtime, CacheDir: o.dir, Boxes: sandbox.Boxes{PoolSize: -1}}))
		defer next.Close()
		Eventually(t, "the orphans are gone", func() bool { return len(o.list()) == 0 })
		if got := Value(t, theirs, "n"); got != "1" {
			t.Error("another provider's session gave", got)
		}
	})
}
