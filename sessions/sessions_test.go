package sessions_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/internal/run"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

func open(t *testing.T, m *sessions.Manager, owner, key string) *sessions.Session {
	t.Helper()
	session, _, err := m.Open(t.Context(), sessions.Options{Owner: owner, Key: key})
	return Must(session, err)
}

// spin starts a cell that runs until it is stopped, and returns once it is running.
func spin(ctx context.Context, session *sessions.Session, id string) <-chan sandbox.Result {
	running, ended := make(chan struct{}), make(chan sandbox.Result, 1)
	req := JS("console.log('running'); for (;;);")
	req.ID, req.Timeout, req.OnOutput = id, time.Minute, func(sandbox.Chunk) { close(running) }
	go func() { ended <- Must(session.Run(ctx, req)) }()
	<-running
	return ended
}

func TestKeysAndOwners(t *testing.T) {
	m := Manager(t, Wasm(t, wasm.Config{}), sessions.Config{})
	first := open(t, m, "a:b", "c")
	if again, created, _ := m.Open(t.Context(), sessions.Options{Owner: "a:b", Key: "c"}); again.ID() != first.ID() || created {
		t.Error("the same key did not rejoin")
	}
	keyless := open(t, m, "x", "")
	if open(t, m, "a", "b:c").ID() == first.ID() || open(t, m, "x", "c").ID() == first.ID() || open(t, m, "x", "").ID() == keyless.ID() {
		t.Error("two conversations share a session")
	}
	_, foreign := m.Get(t.Context(), "x", first.ID())
	_, missing := m.Get(t.Context(), "x", "nothing")
	if !errors.Is(foreign, sandbox.ErrSessionNotFound) || foreign.Error() != missing.Error() {
		t.Errorf("another's session gave %v, and none gave %v", foreign, missing)
	}
}

func TestRejoiningNeverLowersTheFloor(t *testing.T) {
	m := Manager(t, Wasm(t, wasm.Config{}), sessions.Config{})
	_, _, err := m.Open(t.Context(), sessions.Options{Key: "k", MinimumIsolation: sandbox.IsolationProcess})
	if got := open(t, Must(m, err), "", "k").Info().MinimumIsolation; got != sandbox.IsolationProcess {
		t.Error("the floor became", got)
	}
	_, _, err = m.Open(t.Context(), sessions.Options{Key: "k", MinimumIsolation: sandbox.IsolationVM})
	Refused(t, err, sandbox.ReasonIsolation, "vm")
}

func TestParallelFirstCallsShareOneSandboxAndOneChain(t *testing.T) {
	m := Manager(t, Wasm(t, wasm.Config{}), sessions.Config{})
	var group sync.WaitGroup
	for range 40 {
		group.Go(func() {
			res := Must(open(t, m, "a", "k").Run(t.Context(), JS("globalThis.n = (globalThis.n ?? 0) + 1")))
			if res.Value != fmt.Sprint(res.Record.Sequence) || res.State.FreshInterpreter != (res.Value == "1") {
				t.Errorf("call %d counted %s with %+v", res.Record.Sequence, res.Value, res.State)
			}
		})
	}
	group.Wait()
	session := open(t, m, "a", "k")
	chain := record.NewChain(session.ID())
	for _, rec := range Must(session.Records(t.Context(), 0, 100)) {
		Must(0, chain.Append(rec))
	}
	if chain.Sequence != 40 {
		t.Error("the chain ends at", chain.Sequence)
	}
}

func TestWaitingIsNotChargedAndCanBeGivenUp(t *testing.T) {
	session := Session(t, Wasm(t, wasm.Config{}))
	ended := spin(t.Context(), session, "spin")

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	_, err := session.Run(ctx, JS("globalThis.ran = true"))
	Refused(t, err, sandbox.ReasonCapacity, "given up")

	time.AfterFunc(1500*time.Millisecond, func() { session.Interrupt(t.Context(), "spin") })
	req := JS("'ran' in globalThis")
	req.Timeout = time.Second
	if res := Must(session.Run(t.Context(), req)); res.Value != "false" || (<-ended).Outcome != sandbox.OutcomeInterrupted {
		t.Errorf("got %s and %q", res.Outcome, res.Value)
	}
}

func TestARequestIDRunsAtMostOnce(t *testing.T) {
	session := Session(t, Wasm(t, wasm.Config{}))
	req := JS("globalThis.n = (globalThis.n ?? 0) + 1")
	req.ID = "same"
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if res := Must(session.Run(t.Context(), req)); res.Value != "1" || res.Record.Sequence != 1 {
				t.Errorf("got %q as call %d", res.Value, res.Record.Sequence)
			}
		})
	}
	group.Wait()
	req.Code += " "
	_, err := session.Run(t.Context(), req)
	Refused(t, err, sandbox.ReasonRequest, "already used")
}

func TestExpirySparesARunningCall(t *testing.T) {
	m := Manager(t, Wasm(t, wasm.Config{}), sessions.Config{Expiry: 500 * time.Millisecond, MaxPerOwner: 1})
	session := open(t, m, "a", "k")
	ended := spin(t.Context(), session, "spin")
	time.Sleep(1200 * time.Millisecond)
	if _, err := m.Get(t.Context(), "a", session.ID()); err != nil || len(ended) > 0 {
		t.Fatal("the session expired during its call:", err)
	}
	_, _, err := m.Open(t.Context(), sessions.Options{Owner: "a", Key: "second"})
	Refused(t, err, sandbox.ReasonCapacity, "limit of 1 sessions")
	open(t, m, "another owner", "k")

	session.Interrupt(t.Context(), "spin")
	Eventually(t, "it expires", func() bool { _, err := m.Get(t.Context(), "a", session.ID()); return err != nil })
	if open(t, m, "a", "k").ID() == session.ID() {
		t.Error("an expired session was rejoined")
	}
}

func TestCloseInterruptsAndTellsTheTruth(t *testing.T) {
	session := Session(t, Wasm(t, wasm.Config{}))
	ended := spin(t.Context(), session, "")
	Must(0, session.Close(t.Context()))
	if res := <-ended; res.Outcome != sandbox.OutcomeInterrupted || res.State.StateKept || res.State.FilesPersist {
		t.Errorf("got %s with %+v", res.Outcome, res.State)
	}
	if _, err := session.Run(t.Context(), JS("1")); !errors.Is(err, sandbox.ErrSessionNotFound) {
		t.Error("after Close:", err)
	}
}

// faulty is the real backend with a sandbox that dies after the code "die".
type faulty struct {
	sandbox.Backend
	cannotStart atomic.Bool
}

type dying struct{ sandbox.Instance }

func (f *faulty) Start(ctx context.Context, options sandbox.StartOptions) (sandbox.Instance, error) {
	if f.cannotStart.Load() {
		return nil, errors.New("no room")
	}
	instance, err := f.Backend.Start(ctx, options)
	return dying{instance}, err
}

func (d dying) Exec(ctx context.Context, call sandbox.Call) (sandbox.Execution, error) {
	if call.Request.Code == "die" {
		return sandbox.Execution{}, errors.New("gone \xff")
	}
	return d.Instance.Exec(ctx, call)
}

func TestALostSandboxIsAResultAndIsReplaced(t *testing.T) {
	backend := &faulty{Backend: Wasm(t, wasm.Config{}).Backend}
	session := Session(t, run.NewProvider(backend))
	Value(t, session, "var n = 1; require('fs').writeFileSync('a', 'kept')")
	if res := Must(session.Run(t.Context(), JS("die"))); res.Outcome != sandbox.OutcomeLost || res.State != (sandbox.State{StateKept: true, FilesPersist: true, RolledBack: true}) {
		t.Errorf("got %s with %+v", res.Outcome, res.State)
	}
	backend.cannotStart.Store(true)
	_, err := session.Run(t.Context(), JS("1"))
	Refused(t, err, sandbox.ReasonEnvironment, "no room")
	backend.cannotStart.Store(false)
	if res := Must(session.Run(t.Context(), JS("n + require('fs').readFileSync('a')"))); res.Value != "'1kept'" || res.State.FreshInterpreter || res.Record.Sequence != 3 {
		t.Errorf("got %s with %+v as call %d", res.Value, res.State, res.Record.Sequence)
	}
}
