package wasm_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/conformance"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

func TestConformance(t *testing.T) { conformance.Run(t, Wasm(t, wasm.Config{})) }

// How soon they end is measured by `make bench`. Here they only have to end.
func TestRunawaysEndWhileOthersAreAnswered(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	provider := Wasm(t, wasm.Config{Limits: sandbox.Limits{MemoryBytes: 64 << 20}})
	for _, c := range []struct {
		code       string
		outcome    sandbox.Outcome
		rolledBack bool
	}{
		{"for (;;);", sandbox.OutcomeInterrupted, false},
		{"await 0; for (;;);", sandbox.OutcomeInterrupted, false},
		{"(function again() { Promise.resolve().then(again); Promise.resolve().then(again) })()", 0, false},
		{"for (;;) new Promise(() => { for (;;); })", sandbox.OutcomeInterrupted, false},
		{"/^(x+x+)+y$/.test('x'.repeat(60))", sandbox.OutcomeInterrupted, false},
		{"const a = new Uint8Array(2e7); for (;;) a.fill(1).copyWithin(1, 0)", sandbox.OutcomeInterrupted, false},
		{"Array.prototype.reverse.call({ length: 2 ** 53 - 1 })", sandbox.OutcomeInterrupted, true},
		{"Array.prototype.join.call({ length: 2 ** 53 - 1 }, '')", sandbox.OutcomeInterrupted, true},
		{"const hog = []; for (;;) try { hog.push(new ArrayBuffer(1 << 22)) } catch {}", sandbox.OutcomeOutOfMemory, true},
		{"'x'.repeat(2 ** 29)", sandbox.OutcomeOutOfMemory, true},
		{"(function down() { down() })()", sandbox.OutcomeError, false},
		{"JSON.parse('['.repeat(1e6))", sandbox.OutcomeError, false},
	} {
		t.Run(c.code, func(t *testing.T) {
			session, other := Session(t, provider), Session(t, provider)
			Value(t, session, "var mark = 'before'")
			req := JS("mark = 'during'; console.log(); " + c.code)
			req.Timeout = time.Minute
			// A runaway that has no end of its own is stopped only once others have been answered beside it.
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			running, ended := make(chan struct{}), make(chan sandbox.Result, 1)
			req.OnOutput = func(sandbox.Chunk) { close(running) }
			go func() { ended <- Must(session.Run(ctx, req)) }()
			<-running
			for range 3 {
				Value(t, other, "1")
				runtime.GC() // It needs every goroutine to stop, the runaway's too.
			}
			if c.outcome == sandbox.OutcomeInterrupted || c.outcome == 0 {
				cancel()
			}
			res := <-ended
			// An ordinary stop may be slow enough on a busy machine to become a rollback.
			if c.outcome != 0 && res.Outcome != c.outcome || res.Outcome == sandbox.OutcomeOK || c.rolledBack && !res.State.RolledBack {
				t.Errorf("got %s, %+v, %+v", res.Outcome, res.State, res.Error)
			}
			want := map[bool]string{false: "'during'", true: "'before'"}[res.State.RolledBack]
			if got := Value(t, session, "mark"); got != want {
				t.Errorf("with %+v, mark is %s", res.State, got)
			}
		})
	}
}

func TestAnInterruptKeepsTheCellsOwnVariablesAndDropsItsJobs(t *testing.T) {
	provider := Wasm(t, wasm.Config{})
	Eventually(t, "an interrupt needs no rollback", func() bool {
		session := Session(t, provider)
		req := JS("var mine = 1, late = 0; Promise.resolve().then(() => late++); for (;;);")
		req.Timeout = 100 * time.Millisecond
		return !Must(session.Run(t.Context(), req)).State.RolledBack && Value(t, session, "await 0; mine + ':' + late") == "'1:0'"
	})
}

func TestParkedSessionsComeBackWhole(t *testing.T) {
	manager := Manager(t, Wasm(t, wasm.Config{}), sessions.Config{})
	var all []*sessions.Session
	for range 140 { // More than stay warm.
		session, _, err := manager.Open(t.Context(), sessions.Options{})
		all = append(all, Must(session, err))
		Value(t, session, "var next = (function* () { for (let i = 0; ; i++) yield i })(), big = 'ab'.repeat(2e5); next.next().value")
	}
	for _, session := range all {
		if got := Value(t, session, "next.next().value + big.length"); got != "400001" {
			t.Fatal("got", got)
		}
	}
}

func TestKeptStateIsBounded(t *testing.T) {
	provider := Wasm(t, wasm.Config{KeptBytes: 40 << 20})
	const grow = "var data = new Uint8Array(20 << 20).fill(1)"
	first, second := Session(t, provider), Session(t, provider)
	Value(t, first, grow)
	if res := Must(second.Run(t.Context(), JS(grow))); res.Outcome != sandbox.OutcomeOutOfMemory || !res.State.RolledBack {
		t.Errorf("got %s, %+v", res.Outcome, res.State)
	}
	manager := Manager(t, provider, sessions.Config{})
	open := func(owner string) *sessions.Session {
		session, _, err := manager.Open(t.Context(), sessions.Options{Owner: owner})
		return Must(session, err)
	}
	for Must(open("").Run(t.Context(), JS("var small = 'x'.repeat(1e5)"))).Outcome == sandbox.OutcomeOK { //nolint:revive // It fills the budget.
	}
	Value(t, open("another owner"), "'still fits'")
	_ = manager.Close()
	_ = first.Close(t.Context())
	Value(t, second, grow)
}

func TestCache(t *testing.T) {
	config := wasm.Config{CacheDir: t.TempDir(), EnginePath: Must(wasm.FetchEngine(t.Context(), ""))}
	Value(t, Wasm(t, config).Sandbox, "1")
	files := append(Must(filepath.Glob(config.CacheDir+"/image-*")), Must(filepath.Glob(config.CacheDir+"/native/*/*"))...)
	if files = append(files, Must(filepath.Glob(config.CacheDir+"/hollow-*"))...); len(files) != 3 {
		t.Fatal("the cache has", files)
	}
	for _, file := range files {
		content := Must(os.ReadFile(file))
		content[len(content)/2]++
		Must(0, os.WriteFile(file, content, 0o600))
		Value(t, Wasm(t, config).Sandbox, "'a damaged cache is not used'")
	}
	Must(0, os.Remove(files[1]))
	Value(t, Wasm(t, config).Sandbox, "'nor is one without its native code'")
	filled := Must(os.Stat(files[1]))
	if Wasm(t, config); !os.SameFile(filled, Must(os.Stat(files[1]))) {
		t.Error("a good cache was filled again")
	}

	Must(0, os.Chmod(config.CacheDir, 0o777))
	if _, err := wasm.New(t.Context(), config); err == nil || !strings.Contains(err.Error(), "not private") {
		t.Error("a cache that others can write gave", err)
	}
}

func TestBadConfigIsRefused(t *testing.T) {
	wrong := filepath.Join(t.TempDir(), "quickjs.wasm")
	Must(0, os.WriteFile(wrong, []byte("\x00asm\x01\x00\x00\x00"), 0o600))
	for words, config := range map[string]wasm.Config{
		"SHA-256":        {EnginePath: wrong},
		"cannot enforce": {Limits: sandbox.Limits{MemoryBytes: 1 << 20}},
	} {
		if _, err := wasm.New(t.Context(), config); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestAClosedProviderRefuses(t *testing.T) {
	provider := Wasm(t, wasm.Config{})
	session := Session(t, provider)
	Value(t, session, "1")
	_ = provider.Close()
	_, err := session.Run(t.Context(), JS("1"))
	Refused(t, err, sandbox.ReasonEnvironment, "closed")
}

func TestEmbeddingLinksNoOtherBackend(t *testing.T) {
	packages := string(Must(exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()))
	if !strings.Contains(packages, "wazero") {
		t.Fatal("go list gave", packages)
	}
	for _, heavy := range []string{"docker", "k8s.io", "database/sql", "connectrpc"} {
		if strings.Contains(packages, heavy) {
			t.Error("the wasm provider links", heavy)
		}
	}
}

func TestDurableConformance(t *testing.T) {
	conformance.RunDurable(t, func() *sandbox.Provider { return Wasm(t, wasm.Config{}) })
}
