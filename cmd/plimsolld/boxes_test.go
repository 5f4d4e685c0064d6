package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// boxes finds a daemon's containers, and no others, by the owners in a cache folder of its own.
type boxes struct {
	cache  string
	owners map[string]bool
}

func (b *boxes) noteOwners() {
	for _, lock := range Must(filepath.Glob(b.cache + "/owners/*/*")) {
		b.owners[filepath.Base(lock)] = true
	}
}

func docker(args ...string) ([]byte, error) {
	return exec.Command("docker", args...).Output() //nolint:noctx // It must also run after the test has ended.
}

func (b *boxes) list() (ids []string) {
	b.noteOwners()
	for owner := range b.owners {
		ids = append(ids, strings.Fields(string(Must(docker("ps", "--all", "--quiet", "--filter=label=plimsoll.owner="+owner))))...)
	}
	return ids
}

func (b *boxes) count() int { return len(b.list()) }

func (b *boxes) destroy() (count int) {
	for _, id := range b.list() {
		if _, err := docker("rm", "--force", id); err == nil { // The daemon may be removing it too.
			count++
		}
	}
	return count
}

func boxedDaemon(t *testing.T, runtime string) (*Daemon, *boxes) {
	b := &boxes{cache: t.TempDir(), owners: map[string]bool{}}
	host := DockerHost(t)
	t.Cleanup(func() { b.destroy() })
	return NewDaemon(t, "DOCKER_HOST="+host, "SANDBOX_PROVIDER=docker", "SANDBOX_DOCKER_RUNTIME="+runtime,
		"PLIMSOLL_POOL_SIZE=0", "PLIMSOLL_CACHE_DIR="+b.cache), b
}

func onEachRuntime(t *testing.T, test func(*testing.T, *Daemon, *boxes)) {
	for _, runtime := range []string{"runc", "runsc"} {
		t.Run(runtime, func(t *testing.T) {
			d, b := boxedDaemon(t, runtime)
			test(t, d, b)
		})
	}
}

func TestKillsWithBoxes(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, d *Daemon, b *boxes) {
		storm{sessions: 2, kills: 4, started: b.noteOwners}.run(t, d)
	})
}

func TestABoxOutlivesTheDaemonAndFilesOutliveTheBox(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, d *Daemon, b *boxes) {
		d.Start()
		session := open(t, d, "k")
		// Each cell adds to a variable and to a file, and shows both.
		cell := func(want string, fresh bool) {
			t.Helper()
			res := Must(session.Run(t.Context(), JS(`var fs = require('fs'), n = (globalThis.n ?? 0) + 1
				fs.appendFileSync('log', String(n)); n + ' ' + fs.readFileSync('log')`)))
			if res.Value != want || res.State != (sandbox.State{FreshInterpreter: fresh, StateKept: true, FilesPersist: true}) {
				t.Fatalf("got %s with %+v and %+v, want %s, fresh: %v", res.Value, res.State, res.Error, want, fresh)
			}
		}
		destroy := func() {
			t.Helper()
			if b.destroy() == 0 {
				t.Fatal("there was no box to destroy")
			}
		}
		cell("'1 1'", true)
		b.noteOwners()
		d.Kill()
		d.Start()
		cell("'2 12'", false)
		b.noteOwners()
		d.Stop()
		d.Start()
		cell("'3 123'", false)

		destroy()
		cell("'1 1231'", true)
		d.Kill()
		destroy()
		d.Start()
		cell("'1 12311'", true)
		if records := Must(open(t, d, "k").Records(t.Context())); len(records) != 5 {
			t.Errorf("the chain has %d records, want 5", len(records))
		}
	})
}

func TestConversationsTakeTurnsOnFewBoxes(t *testing.T) {
	d, _ := boxedDaemon(t, "runc")
	d.Env = append(d.Env, "PLIMSOLL_MAX_BOXES=8")
	d.Start()
	c := Must(client.New(client.Config{URL: d.URL, Token: DaemonToken, BusyWait: -1}))
	var all sync.WaitGroup
	var evictions atomic.Int32
	for i := range 40 {
		session := Must(c.OpenSession(t.Context(), client.SessionOptions{User: fmt.Sprint(i)}))
		all.Go(func() {
			variable := 0
			for file := 1; file <= 2; file++ {
				res, err := session.Run(t.Context(), sandbox.Request{
					Language: sandbox.LanguagePython,
					Timeout:  5 * time.Minute,
					Code:     "n = globals().get('n', 0) + 1\nwith open('f', 'a') as f: f.write('x')\nn, len(open('f').read())",
				})
				if res.State.FreshInterpreter && variable > 0 {
					variable = 0
					evictions.Add(1)
				}
				if variable++; err != nil || res.Value != fmt.Sprintf("(%d, %d)", variable, file) || !res.State.FilesPersist {
					t.Errorf("cell %d gave %v, %q and %+v", file, err, res.Value, res.State)
				}
			}
		})
	}
	if all.Wait(); evictions.Load() == 0 {
		t.Error("no conversation lost its box")
	}
}

func TestCellsThatWaitInBoxesHoldNoProcessor(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, d *Daemon, _ *boxes) {
		d.Env = append(d.Env, "PLIMSOLL_CONCURRENT_RUNS=1", "PLIMSOLL_QUEUE_WAIT=3s")
		d.Start()
		c := Must(client.New(client.Config{URL: d.URL, Token: DaemonToken, BusyWait: -1}))
		other := Must(c.OpenSession(t.Context(), client.SessionOptions{}))
		Value(t, other, "1")
		admitted := func() bool { _, err := other.Run(t.Context(), JS("1")); return err == nil }
		ctx, interrupt := context.WithCancel(t.Context())
		var cells sync.WaitGroup
		defer cells.Wait()
		defer interrupt()
		var chunks atomic.Int32
		begin := func(language sandbox.Language, code string) {
			running := make(chan struct{})
			said := sync.OnceFunc(func() { close(running) })
			cells.Go(func() {
				defer said()
				req := sandbox.Request{Language: language, Code: code, Timeout: 5 * time.Minute}
				req.OnOutput = func(sandbox.Chunk) {
					chunks.Add(1)
					said()
				}
				if res, err := open(t, d, code).Run(ctx, req); ctx.Err() == nil {
					t.Error(code, "ended:", err, res.Outcome)
				}
			})
			<-running
		}
		begin(sandbox.LanguagePython, "import time; print(flush=True); time.sleep(1000)")
		begin(sandbox.LanguageJavaScript, "console.log(); await new Promise((wake) => setTimeout(wake, 1e6))")
		Eventually(t, "a cell runs beside those that sleep", admitted)
		begin(sandbox.LanguagePython, "import time; time.sleep(0.5)\nwhile True: print(flush=True); sum(range(10**7))")
		defer func() { t.Log("chunks of output, which show whether that cell was running:", chunks.Load()) }()
		Eventually(t, "a cell that has woken holds the processor again", func() bool { return !admitted() })
	})
}

func TestAShorterReleaseAfterAppliesToBoxesFromBeforeARestart(t *testing.T) {
	d, b := boxedDaemon(t, "runc")
	d.Start()
	session := open(t, d, "k")
	Value(t, session, "var n = 1; require('fs').writeFileSync('f', 'kept')")
	b.noteOwners()
	d.Stop()
	if b.count() != 1 {
		t.Fatal("the box did not outlive the daemon")
	}
	d.Env = append(d.Env, "PLIMSOLL_RELEASE_AFTER=2s")
	d.Start()
	Eventually(t, "the box is gone", func() bool { return b.count() == 0 })
	res := Must(session.Run(t.Context(), JS("typeof n + require('fs').readFileSync('f')")))
	if res.Value != "'undefinedkept'" || !res.State.FreshInterpreter {
		t.Errorf("got %s with %+v", res.Value, res.State)
	}
}

func TestReadingAnEvictedSessionsFilesEvictsNoOther(t *testing.T) {
	d, _ := boxedDaemon(t, "runc")
	d.Env = append(d.Env, "PLIMSOLL_MAX_BOXES=1")
	d.Start()
	evicted, other := open(t, d, "evicted"), open(t, d, "other")
	Value(t, evicted, "require('fs').writeFileSync('f', 'kept')")
	Value(t, other, "var n = 1")
	if got := string(Must(evicted.ReadFile(t.Context(), "f"))) + Value(t, other, "typeof n"); got != "kept'number'" {
		t.Error("got", got)
	}
}
