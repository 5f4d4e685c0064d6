package sessions_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/internal/run"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/memstore"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

// counted is the real backend, under any name and tier, with a count of its instances.
type counted struct {
	sandbox.Backend
	desc sandbox.Description
	open atomic.Int32
}

type countedInstance struct {
	sandbox.Instance
	of *counted
}

func count(t *testing.T) *counted {
	backend := Wasm(t, wasm.Config{}).Backend
	return &counted{Backend: backend, desc: backend.Describe()}
}

func (c *counted) Describe() sandbox.Description { return c.desc }

func (c *counted) Start(ctx context.Context, options sandbox.StartOptions) (sandbox.Instance, error) {
	c.open.Add(1)
	return countedInstance{Must(c.Backend.Start(ctx, options)), c}, nil
}

func (c countedInstance) Close() error {
	c.of.open.Add(-1)
	return c.Instance.Close()
}

func TestAnIdleSessionLeavesMemory(t *testing.T) {
	backend := count(t)
	session := open(t, Manager(t, run.NewProvider(backend), sessions.Config{SleepAfter: 20 * time.Millisecond}), "a", "k")
	Value(t, session, "var n = 1; await new Promise((done) => setTimeout(done, 100))")
	Eventually(t, "it sleeps", func() bool { return backend.open.Load() == 0 })
	if got := Value(t, session, "n"); got != "1" {
		t.Error("got", got)
	}
}

func TestAnotherProviderKeepsTheFilesAndTheFloor(t *testing.T) {
	config, backend := sessions.Config{Store: memstore.New()}, count(t)
	backend.desc.Provider, backend.desc.Isolation = "other", sandbox.IsolationKernel
	first := Manager(t, run.NewProvider(backend), config)
	Value(t, open(t, first, "a", "k"), "var n = 1; require('fs').writeFileSync('a', 'kept')")
	high, _, err := first.Open(t.Context(), sessions.Options{Owner: "a", Key: "high", MinimumIsolation: sandbox.IsolationKernel})
	req := JS("1")
	req.ID, req.MinimumIsolation = "earlier", sandbox.IsolationKernel
	Must(Must(high, err).Run(t.Context(), req))
	Must(0, first.Close())

	second := Manager(t, Wasm(t, wasm.Config{}), config)
	if res := Must(open(t, second, "a", "k").Run(t.Context(), JS("typeof n + require('fs').readFileSync('a')"))); res.Value != "'undefinedkept'" || !res.State.FreshInterpreter {
		t.Errorf("got %s with %+v", res.Value, res.State)
	}
	_, err = open(t, second, "a", "high").Run(t.Context(), JS("1"))
	Refused(t, err, sandbox.ReasonIsolation, "kernel")
	if res := Must(open(t, second, "a", "high").Run(t.Context(), req)); res.Isolation != sandbox.IsolationKernel {
		t.Error("the stored answer has the tier", res.Isolation)
	}
}

// flaky is a store whose next commits fail.
type flaky struct {
	store.Store
	failures atomic.Int32
}

func (f *flaky) Commit(ctx context.Context, change store.Change) error {
	if f.failures.Add(-1) >= 0 {
		return errors.New("the disk is full")
	}
	return f.Store.Commit(ctx, change)
}

func TestACallThatCannotBeStoredIsLostAndNotRunAgain(t *testing.T) {
	disk := &flaky{Store: memstore.New()}
	session := open(t, Manager(t, Wasm(t, wasm.Config{}), sessions.Config{Store: disk}), "a", "k")
	Value(t, session, "var n = 0")
	req := JS("++n")
	disk.failures.Store(1)
	if res := Must(session.Run(t.Context(), req)); res.Outcome != sandbox.OutcomeLost || !res.State.RolledBack || !strings.Contains(res.Error.Message, "disk is full") {
		t.Errorf("got %+v", res)
	}
	disk.failures.Store(3)
	req.ID = "cut-off"
	for range 2 {
		_, err := session.Run(t.Context(), req)
		if _, nothingRan := sandbox.NotDispatchedReason(err); err == nil || nothingRan {
			t.Error("got", err)
		}
	}
	if res := Must(session.Run(t.Context(), req)); res.Outcome != sandbox.OutcomeLost || res.Record.Sequence != 3 || Value(t, session, "n") != "0" {
		t.Errorf("got %+v", res)
	}
}

func TestEndUsers(t *testing.T) {
	m := Manager(t, Wasm(t, wasm.Config{}), sessions.Config{MaxPerUser: 1, BytesPerUser: 1 << 20})
	as := func(key, user string) (*sessions.Session, error) {
		session, _, err := m.Open(t.Context(), sessions.Options{Owner: "a", Key: key, User: user})
		return session, err
	}
	session := Must(as("k", "u"))
	_, err := as("k", "v")
	Refused(t, err, sandbox.ReasonPermission, "end user")
	_, err = session.Fork(t.Context(), "")
	Refused(t, err, sandbox.ReasonCapacity, "end user is at its limit of 1 sessions")
	content := RandomBytes(1, 1<<20) // Chunks that repeat are counted once.
	Must(session.WriteFiles(t.Context(), sandbox.File{Path: "a", Content: content}))
	_, err = session.Run(t.Context(), JS("1"))
	Refused(t, err, sandbox.ReasonCapacity, "storage limit of 1 MiB")
	Value(t, Must(as("other", "v")), "1")
	Must(0, session.Close(t.Context()))
	Value(t, Must(as("k", "u")), "1")
}

func TestReadingUnderAnotherProviderLosesNothing(t *testing.T) {
	config, other := sessions.Config{Store: memstore.New()}, count(t)
	other.desc.Provider = "other"
	first := Manager(t, Wasm(t, wasm.Config{}), config)
	Value(t, open(t, first, "a", "k"), "var n = 41; require('fs').writeFileSync('a', 'kept')")
	if files := Must(open(t, Manager(t, run.NewProvider(other), config), "a", "k").ListFiles(t.Context())); len(files) != 1 {
		t.Error("got", files)
	}
	if got := Value(t, open(t, first, "a", "k"), "n"); got != "41" {
		t.Error("got", got)
	}
}

func TestIdleSessionsSleepToMakeRoom(t *testing.T) {
	m := Manager(t, Wasm(t, wasm.Config{KeptBytes: 16 << 20}), sessions.Config{Store: memstore.New()})
	for _, key := range []string{"a", "b", "c"} {
		Value(t, open(t, m, "ann", key), "var large = new Uint8Array(8 << 20).fill(7); 0")
	}
	if got := Value(t, open(t, m, "ann", "a"), "large.at(-1)"); got != "7" {
		t.Error("got", got)
	}
}

func TestForkingIsAdmittedAndCountsAsUse(t *testing.T) {
	admitted := 0
	m := Manager(t, Wasm(t, wasm.Config{}), sessions.Config{Expiry: 10 * time.Second, Admit: func(context.Context, string) (func(), error) {
		admitted++
		return func() {}, nil
	}})
	session := open(t, m, "a", "template")
	time.Sleep(150 * time.Millisecond)
	Must(session.Fork(t.Context(), ""))
	if used := Must(m.Get(t.Context(), "a", session.ID())).Info().LastUsed; admitted != 1 || !used.After(session.Info().LastUsed) {
		t.Errorf("admitted %d times, and last used at %v", admitted, used)
	}
}
