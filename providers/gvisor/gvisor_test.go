//go:build linux

package gvisor_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/conformance"
	"github.com/plimsoll-sandbox/plimsoll/providers/gvisor"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

func TestMain(m *testing.M) { MainWithDaemon(m) }

var noPool = sandbox.Boxes{PoolSize: -1}

func start(t *testing.T, cache *GVisorCache, config gvisor.Config) *sandbox.Provider {
	t.Helper()
	config.CacheDir = cache.Dir
	provider := Must(gvisor.New(t.Context(), config))
	t.Cleanup(func() { _ = provider.Close() })
	return provider
}

func openSession(t *testing.T, manager *sessions.Manager, key string) *sessions.Session {
	session, _, err := manager.Open(t.Context(), sessions.Options{Key: key})
	return Must(session, err)
}

// python runs a cell that must succeed.
func python(t *testing.T, runner sandbox.Runner, code string) sandbox.Result {
	t.Helper()
	res, err := runner.Run(t.Context(), Python(code))
	if err != nil || res.Outcome != sandbox.OutcomeOK {
		t.Fatalf("%s: got %v, %v, %+v", code, err, res.Outcome, res.Error)
	}
	return res
}

const (
	makeFrame = "import pandas as pd\nframe = pd.DataFrame({'n': range(1000)})\nframe.to_csv('frame.csv')"
	// sumFrame gives the sum from the variable, if that is there, and from the file.
	sumFrame = "import pandas as pd\nint(frame.n.sum()) if 'frame' in globals() else None, int(pd.read_csv('frame.csv').n.sum())"
)

func wantFrame(t *testing.T, runner sandbox.Runner) sandbox.Result {
	t.Helper()
	res := python(t, runner, sumFrame)
	if res.Value != "(499500, 499500)" || res.State.FreshInterpreter {
		t.Fatalf("got %s with %+v and %q, want the frame", res.Value, res.State, res.Stderr)
	}
	return res
}

// wantOnlyFiles also checks what the code's standard error says.
func wantOnlyFiles(t *testing.T, runner sandbox.Runner, why string) {
	t.Helper()
	wantSumOfOnlyFiles(t, python(t, runner, sumFrame), why)
}

// wantSumOfOnlyFiles is wantOnlyFiles for a result of sumFrame that the test has already.
func wantSumOfOnlyFiles(t *testing.T, res sandbox.Result, why string) {
	t.Helper()
	if res.Value != "(None, 499500)" || !res.State.FreshInterpreter || !strings.Contains(res.Stderr.String(), why) {
		t.Fatalf("got %s with %+v and %q, want only the file and %q", res.Value, res.State, res.Stderr, why)
	}
}

func wantNoLeftovers(t *testing.T, cache *GVisorCache) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Log(cache.Leftovers())
		}
	}()
	Eventually(t, "nothing is left of the boxes", func() bool { return len(cache.Leftovers()) == 0 })
}

func TestConformance(t *testing.T) {
	cache := NewGVisorCache(t)
	provider := start(t, cache, gvisor.Config{})
	if desc := provider.Describe(); desc.Isolation != sandbox.IsolationKernel || !desc.Checkpoints {
		t.Fatalf("got %+v", desc)
	}
	t.Run("awake", func(t *testing.T) { conformance.Run(t, provider) })
	t.Run("asleep between cells", func(t *testing.T) { conformance.RunAsleep(t, provider) })
	cache.Work()
	Must(0, provider.Close())
	wantNoLeftovers(t, cache)
}

func TestTheLimitsAreTheCgroupsAfterAWake(t *testing.T) {
	cache := NewGVisorCache(t)
	provider := start(t, cache, gvisor.Config{Boxes: noPool})
	session := Session(t, provider)
	python(t, session, makeFrame)
	Must(0, session.Sleep(t.Context()))
	wantNoLeftovers(t, cache)

	res := wantFrame(t, session)
	if !strings.Contains(strings.Join(res.Evidence.Facts, "\n"), "read back from each box's cgroup") {
		t.Error("the evidence is", res.Evidence.Facts)
	}
	probe := Must(session.Run(t.Context(), sandbox.Request{Project: &sandbox.Project{Steps: []string{"/opt/plimsoll/plimsoll-guest probe"}}}))
	for _, want := range []string{`"UID":1000`, `"Sockets":null`, `"Reached":null`, `"ReadOnlyRoot":true`, `"ProcessRlimit":256`} {
		if !strings.Contains(probe.Stdout.String(), want) {
			t.Errorf("the probe lacks %s: %.500s", want, probe.Stdout)
		}
	}
	if !slices.ContainsFunc(cache.Leftovers(), func(name string) bool { return strings.HasPrefix(name, "/sys/fs/cgroup") }) {
		t.Error("the box has no cgroup")
	}
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	cache := NewGVisorCache(t)
	notAnImage := filepath.Join(t.TempDir(), "image.tar")
	Must(0, os.WriteFile(notAnImage, []byte("hello"), 0o600))
	for want, config := range map[string]gvisor.Config{
		"run make gvisor":   {CacheDir: t.TempDir()},
		"no-such-runsc":     {CacheDir: cache.Dir, Runsc: "no-such-runsc"},
		"never pulled":      {CacheDir: cache.Dir, Image: "plimsoll/sandbox"},
		"is neither an OCI": {CacheDir: cache.Dir, Image: notAnImage},
		"no such file":      {CacheDir: cache.Dir, Image: "sha256:" + strings.Repeat("0", 64)},
		"runsc create":      {CacheDir: cache.Dir, Runsc: "false"},
	} {
		if _, err := gvisor.New(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %q", config, err, want)
		}
	}
	wantNoLeftovers(t, cache)
}
