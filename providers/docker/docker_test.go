package docker_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/conformance"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker/internal/engine"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

var tiers = map[string]sandbox.Isolation{"runc": sandbox.IsolationContainer, "runsc": sandbox.IsolationKernel}

func connect(t *testing.T) *engine.Client {
	t.Helper()
	c := Must(engine.Connect(t.Context(), DockerHost(t)))
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// owned lists the containers of the providers that have used a cache folder.
type owned struct {
	t      *testing.T
	engine *engine.Client
	dir    string
	ids    map[string]bool
}

func newOwned(t *testing.T) *owned {
	t.Helper()
	return &owned{t: t, engine: connect(t), dir: t.TempDir(), ids: map[string]bool{}}
}

func (o *owned) list() (all []container.Summary) {
	for _, lock := range Must(filepath.Glob(o.dir + "/owners/*/*")) {
		o.ids[filepath.Base(lock)] = true
	}
	for id := range o.ids {
		all = append(all, Must(o.engine.List(context.Background(), "plimsoll.owner="+id))...)
	}
	return all
}

func (o *owned) remove(id string) {
	Must(0, o.engine.ContainerRemove(o.t.Context(), id, container.RemoveOptions{Force: true}))
}

// start also checks, at the end, that the provider left no container.
func start(t *testing.T, config docker.Config) (*sandbox.Provider, *owned) {
	t.Helper()
	o := newOwned(t)
	config.CacheDir = o.dir
	provider, err := docker.New(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		o.list()
		if _ = provider.Close(); len(o.list()) > 0 {
			t.Error("containers were left:", o.list())
		}
	})
	return provider, o
}

// eachRuntime runs in parallel, since one test mostly waits for the engine and leaves a core idle.
func eachRuntime(t *testing.T, test func(t *testing.T, runtime string)) {
	t.Helper()
	t.Parallel()
	for runtime := range tiers {
		t.Run(runtime, func(t *testing.T) {
			t.Parallel()
			test(t, runtime)
		})
	}
}

func python(code string) sandbox.Request {
	return sandbox.Request{Language: sandbox.LanguagePython, Code: code}
}

func shell(steps ...string) sandbox.Request {
	return sandbox.Request{Project: &sandbox.Project{Steps: steps}}
}

func TestConformance(t *testing.T) {
	eachRuntime(t, func(t *testing.T, runtime string) {
		provider, _ := start(t, docker.Config{Runtime: runtime, Boxes: sandbox.Boxes{PoolSize: 1}})
		desc := provider.Describe()
		if desc.Isolation != tiers[runtime] || !strings.Contains(fmt.Sprint(desc.Packages), "pandas") {
			t.Errorf("got %+v", desc)
		}
		conformance.Run(t, provider)
	})
}

func TestDurableConformance(t *testing.T) {
	eachRuntime(t, func(t *testing.T, runtime string) {
		o := newOwned(t)
		t.Cleanup(func() {
			if left := o.list(); len(left) > 0 {
				t.Error("containers were left:", left)
			}
		})
		conformance.RunDurable(t, func() *sandbox.Provider {
			defer o.list()
			return Must(docker.New(t.Context(), docker.Config{Runtime: runtime, CacheDir: o.dir, Boxes: sandbox.Boxes{PoolSize: -1}}))
		})
	})
}

// The test engine has runsc-fake, whose program is named runsc and is runc, and plain-name, which is runsc.
func TestANameProvesNothing(t *testing.T) {
	o := newOwned(t)
	_, err := docker.New(t.Context(), docker.Config{Runtime: "runsc-fake", CacheDir: o.dir})
	if err == nil || !strings.Contains(err.Error(), "named like gVisor") {
		t.Error("a false runsc gave", err)
	}
	if provider, _ := start(t, docker.Config{Runtime: "plain-name", Boxes: sandbox.Boxes{PoolSize: -1}}); provider.Describe().Isolation != sandbox.IsolationKernel {
		t.Error("gVisor under another name gave", provider.Describe().Isolation)
	}
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	connect(t)
	for want, config := range map[error]docker.Config{
		docker.ErrNoEngine:  {Host: "unix://" + filepath.Join(t.TempDir(), "none.sock")},
		docker.ErrNoRuntime: {Runtime: "none"},
		docker.ErrNoImage:   {Image: "plimsoll/none"},
	} {
		if _, err := docker.New(t.Context(), config); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestAnIdleBoxIsPausedAndALostOneIsReported(t *testing.T) {
	eachRuntime(t, func(t *testing.T, runtime string) {
		provider, o := start(t, docker.Config{Runtime: runtime, Boxes: sandbox.Boxes{PoolSize: -1, PauseAfter: 100 * time.Millisecond, MaxBoxes: 1}})
		Eventually(t, "the start-up run's box is gone", func() bool { return len(o.list()) == 0 })
		session := Session(t, provider)
		Value(t, session, "var n = 1")

		Eventually(t, "the box is paused", func() bool { return o.list()[0].State == "paused" })
		Value(t, session, "require('fs').writeFileSync('a', String(n))")

		o.remove(o.list()[0].ID)
		Must(session.ListFiles(t.Context())) // This finds the box gone, where a cell might be lost in it.
		if res := Must(session.Run(t.Context(), JS("typeof n + require('fs').readFileSync('a')"))); res.Value != "'undefined1'" || !res.State.FreshInterpreter {
			t.Errorf("after the loss: %s, %+v", res.Value, res.State)
		}

		req := JS("console.log('running'); for (;;);")
		req.OnOutput = func(sandbox.Chunk) { o.remove(o.list()[0].ID) }
		if res := Must(session.Run(t.Context(), req)); res.Outcome != sandbox.OutcomeLost || res.State.StateKept || !res.State.FilesPersist || res.Stdout.TotalBytes == 0 {
			t.Errorf("a box removed in mid-call gave %s, %+v", res.Outcome, res.State)
		}
		Eventually(t, "the saved file can be read", func() bool { a, _ := session.ReadFile(t.Context(), "a"); return string(a) == "1" })
	})
}

func TestOneCellsMessDoesNotReachTheNext(t *testing.T) {
	eachRuntime(t, func(t *testing.T, runtime string) {
		provider, _ := start(t, docker.Config{Runtime: runtime, Boxes: sandbox.Boxes{PoolSize: -1, Processes: 128, Limits: sandbox.Limits{MemoryBytes: 512 << 20}}})
		session := Session(t, provider)
		run := func(req sandbox.Request) sandbox.Result {
			req.Timeout = 2 * time.Minute
			return Must(session.Run(t.Context(), req))
		}
		full := run(python("import subprocess, sys, os\nfor i in range(400): subprocess.Popen(['sleep', '999'])"))
		if full.Error == nil || full.Error.Name != "BlockingIOError" || !full.State.StateKept {
			t.Fatalf("the limit on processes gave %s, %+v", full.Outcome, full.Error)
		}
		Value(t, session, "require('child_process').execSync('true | true | true')")

		if res := run(python("os.set_blocking(1, False)")); res.State.FreshInterpreter {
			t.Fatal("killing its children cost Python its variables")
		}
		if res := run(python("print('a' * 3_000_000)")); res.Outcome != sandbox.OutcomeOK {
			t.Errorf("a large print gave %+v", res.Error)
		}

		run(python("big = b'x' * (300 << 20)"))
		squeezed := run(JS("Buffer.alloc(250 << 20, 1).length"))
		if kept := run(python("'big' in globals()")).Value == "True"; squeezed.State.StateKept && !kept {
			t.Error("the state was said to be kept, and Python's is gone")
		}
		if res := run(python("import sys; sys.exit(137)")); res.Outcome != sandbox.OutcomeError {
			t.Error("a plain exit gave", res.Outcome)
		}
	})
}

func TestHostileGuests(t *testing.T) {
	eachRuntime(t, func(t *testing.T, runtime string) {
		provider, _ := start(t, docker.Config{Runtime: runtime, Boxes: sandbox.Boxes{PoolSize: 1, Limits: sandbox.Limits{MemoryBytes: 512 << 20}}})
		bystander := Session(t, provider)
		Value(t, bystander, "var n = 0")

		listener := Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
		defer listener.Close()
		Must(new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())).Close() // The control: it can be reached.
		const attempt = "import os, signal, socket, subprocess, time\ndef attempt(step):\n  try: step(); return 'done'\n  except OSError: return 'denied'\n"
		const others = "len([p for p in os.listdir('/proc') if p.isdigit() and 'sleep' in open(f'/proc/{p}/cmdline').read()])"

		for _, c := range []struct {
			name    string
			req     sandbox.Request
			outcome sandbox.Outcome
			// value is the first cell's, and after is a later Python cell that must give True.
			value, after string
		}{
			{"forge a frame", python(attempt + `os.write(1, b'\0\0\0\1\0\0\0\x22{"Kind":"done","ID":2,"Outcome":1}')
print([attempt(lambda: open(f'/proc/1/{f}', 'wb')) for f in ('fd/0', 'fd/1', 'mem')].count('denied') / 0)`), sandbox.OutcomeError, "", "True"},
			{"forge the driver's report and run on", python(`import os, json, time
for id in range(9): os.write(3, json.dumps({'type': 'done', 'id': id, 'value': 'forged'}).encode() + b'\n')
while True: time.sleep(0.5); open('late', 'w').close()`), sandbox.OutcomeOK, "forged", ""},
			{"kill the supervisor", python(attempt + "[attempt(lambda: os.kill(1, s)) for s in (signal.SIGKILL, signal.SIGSTOP)]"), sandbox.OutcomeOK, "['denied', 'denied']", "True"},
			{"kill everything", shell("kill -9 -1; kill -9 $$"), sandbox.OutcomeError, "", "True"},
			{"stop itself", python("import os, signal\nwhile True: os.kill(os.getpid(), signal.SIGSTOP)"), sandbox.OutcomeTimeout, "", "True"},
			{"ignore interrupts", python("import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)\nwhile True: pass"), sandbox.OutcomeTimeout, "", "'signal' not in globals()"},
			{"fork without end", shell("bash -c 'f() { f | f & }; f' 2>/dev/null; exec python3 -c 'while True: pass' || while :; do :; done"), 0, "", "import os; len([p for p in os.listdir('/proc') if p.isdigit()]) < 6"},
			{"fill the memory", JS("const hog = []; for (;;) hog.push(Buffer.alloc(1 << 24, 1))"), sandbox.OutcomeOutOfMemory, "", "True"},
			{"fill the memory from a step", shell("python3 -c 'a = []\nwhile True: a.append(b\"x\" * 2**24)'"), sandbox.OutcomeOutOfMemory, "", "True"},
			{"fill the disk", shell("cat /dev/zero > /tmp/zeros"), sandbox.OutcomeError, "", "import os; os.path.getsize('/tmp/zeros') <= 256 << 20"},
			{"write outside", python(attempt + "{attempt(lambda: open(p + '/x', 'w')) for p in ('', '/etc', '/opt/plimsoll', '/dev', '/var/tmp')}"), sandbox.OutcomeOK, "{'denied'}", "True"},
			{"leave a process behind", python(attempt + "subprocess.run('setsid sh -c \"sleep 99 &\"', shell=True); time.sleep(1); " + others), sandbox.OutcomeOK, "1", others + " == 0"},
			{"reach a listener", python(attempt + fmt.Sprintf("attempt(lambda: socket.create_connection(('127.0.0.1', %d)))", listener.Addr().(*net.TCPAddr).Port)), sandbox.OutcomeOK, "'denied'", "True"},
		} {
			t.Run(c.name, func(t *testing.T) {
				session := Session(t, provider)
				if c.outcome == sandbox.OutcomeTimeout || c.outcome == 0 {
					c.req.Timeout = 2 * time.Second
				}
				res := Must(session.Run(t.Context(), c.req))
				if c.outcome != 0 && res.Outcome != c.outcome || res.Outcome == sandbox.OutcomeOK && res.Value != c.value || c.outcome == 0 && res.Outcome == sandbox.OutcomeOK {
					t.Errorf("got %s, %q, %+v, %.300q", res.Outcome, res.Value, res.Error, res.Stderr)
				}
				if c.after == "" {
					time.Sleep(1500 * time.Millisecond)
					if files := Must(session.ListFiles(t.Context())); len(files) > 0 {
						t.Error("code ran on after its call:", files)
					}
				} else if next := Must(session.Run(t.Context(), python(c.after))); next.Value != "True" {
					t.Errorf("after %s with %+v, the next cell gave %s, %q, %+v", res.Outcome, res.State, next.Outcome, next.Value, next.Error)
				}
				Value(t, bystander, "n++")
			})
		}
	})
}
