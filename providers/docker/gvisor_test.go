package docker_test

import (
	"os/exec"
	"strings"
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

var noPool = sandbox.Boxes{PoolSize: -1}

func runscVersion(t *testing.T, runtime string) string {
	t.Helper()
	entry := Must(connect(t).Info(t.Context())).Runtimes[runtime]
	return string(Must(exec.CommandContext(t.Context(), entry.Path, "--version").Output()))
}

func TestTheEnginesRunscIsThePinWithDefaultFlags(t *testing.T) {
	if version := runscVersion(t, "runsc"); !strings.Contains(version, PinnedGVisor(t)) {
		t.Error("got", version)
	}
	if flags := Must(connect(t).Info(t.Context())).Runtimes["runsc"].Args; len(flags) > 0 {
		t.Error("it has the flags", flags)
	}
}

// The first release's installer gave its users this one.
func TestDebiansOldGVisorStillWorks(t *testing.T) {
	t.Parallel()
	if version := runscVersion(t, "runsc-debian"); strings.Contains(version, PinnedGVisor(t)) {
		t.Fatal("it is the pin:", version)
	}
	provider, _ := start(t, docker.Config{Runtime: "runsc-debian", Boxes: noPool})
	s := open(t, provider, sandbox.Saved{}, 0)
	s.run(remember)
	if got, _ := s.run(recall); got != same || provider.Describe().Isolation != sandbox.IsolationKernel {
		t.Errorf("got %s at the tier %s", got, provider.Describe().Isolation)
	}
}

// With this flag gVisor shows a memory.events of its own, which never counts a kill.
func TestGVisorsOwnCgroupFilesAreNotTakenForTheKernels(t *testing.T) {
	t.Parallel()
	boxes := sandbox.Boxes{PoolSize: -1, Limits: sandbox.Limits{MemoryBytes: 512 << 20}}
	provider, _ := start(t, docker.Config{Runtime: "runsc-cgroup", Boxes: boxes})
	session := Session(t, provider)
	Value(t, session, "var kept = 1")
	if res := Must(session.Run(t.Context(), python("'oom_kill' in open('/sys/fs/cgroup/memory.events').read()"))); res.Value != "True" {
		t.Fatalf("the file is not there to mislead: %+v", res.Error)
	}
	// If the supervisor left the limit to the kernel, the whole box would die, and JavaScript's variable with it.
	if res := Must(session.Run(t.Context(), python("hog = []\nwhile True: hog.append(b'x' * 2**22)"))); res.Outcome != sandbox.OutcomeOutOfMemory {
		t.Error("filling the memory gave", res.Outcome)
	}
	Value(t, session, "kept")
}

// A current gVisor hides an interpreter's open files from the supervisor, which then asks a helper process.
func TestASaveMissesNothingWhenGuestCodeMeddlesWithTheHelper(t *testing.T) {
	t.Parallel()
	provider, _ := start(t, docker.Config{Runtime: "runsc", Boxes: noPool})
	s := open(t, provider, sandbox.Saved{}, 0)
	s.run(fileTools + `
import signal
def helper():
    found, = [int(p) for p in os.listdir('/proc') if p.isdigit() and b'inspect' in open(f'/proc/{p}/cmdline', 'rb').read()]
    return found
def denied(name):
    try: open(f'/proc/{helper()}/{name}', 'r+b')
    except PermissionError: return True
put('a', 'one'); m = mapped('a')`)
	if got, _ := s.run("denied('mem'), denied('fd/1')"); got != "(True, True)" {
		t.Error("reaching into the helper gave", got)
	}
	// Only the helper can tell that a mapped file may have changed.
	for _, code := range []string{
		"m[0] = b'1'",
		"os.kill(helper(), signal.SIGSTOP); m[0] = b'2'",
		"os.kill(helper(), signal.SIGKILL); m[0] = b'3'",
		"m[0] = b'4'",
		"m[0] = b'5'; helper()",
	} {
		if _, changed := s.run(code); changed != "a" {
			t.Errorf("%s changed %q", code, changed)
		}
	}

	// A thread that keeps the helper stopped is frozen. If the supervisor only waited, it would give up on this helper.
	s.run(`import threading
first, going = helper(), True
def stall():
    while going: os.kill(first, signal.SIGSTOP)
threading.Thread(target=stall).start()`)
	if got, _ := s.run("going = False; helper() == first"); got != "True" {
		t.Error("the helper was replaced")
	}
}
