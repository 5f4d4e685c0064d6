package sessions_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/internal/run"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/memstore"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
	"github.com/plimsoll-sandbox/plimsoll/sessions/sqlite"
)

func rewind(t *testing.T, session *sessions.Session, to uint64) (sandbox.Result, error) {
	return session.Rewind(t.Context(), sandbox.Rewind{ToSequence: to})
}

func wantCause(t *testing.T, err, cause error) {
	t.Helper()
	if _, refused := sandbox.NotDispatchedReason(err); !refused || !errors.Is(err, cause) {
		t.Errorf("got %v, want a refusal for %q", err, cause)
	}
}

func wantNoRewind(t *testing.T, session *sessions.Session, to uint64, cause error) {
	t.Helper()
	_, err := rewind(t, session, to)
	wantCause(t, err, cause)
}

func wantStates(t *testing.T, m *sessions.Manager, session *sessions.Session, want string) {
	t.Helper()
	if got := fmt.Sprint(Must(m.Get(t.Context(), "a", session.ID())).Info().EarlierStates); got != want {
		t.Errorf("it keeps %s, want %s", got, want)
	}
}

func TestRewindsAtRandom(t *testing.T) {
	provider := Wasm(t, wasm.Config{})
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			dir, inMemory := t.TempDir(), memstore.New()
			open := func() sessions.Store { return Must(sqlite.Open(dir)) }
			if seed == 0 {
				open = func() sessions.Store { return inMemory }
			}
			RewindAtRandom(t, provider, open, seed, 200)
		})
	}
}

func TestARewindCrossesACompaction(t *testing.T) {
	session := open(t, Manager(t, Wasm(t, wasm.Config{}), sessions.Config{}), "a", "k")
	for range 20 {
		Value(t, session, "(globalThis.all ??= []).push(Array.from({ length: 2000 }, Math.random)), all.length")
	}
	Must(rewind(t, session, 3))
	if got := Value(t, session, "all.length"); got != "3" {
		t.Error("got", got)
	}
}

func TestNoStateOutlastsAWidening(t *testing.T) {
	t.Setenv("API_TOKEN", "a-credential")
	path := t.TempDir() + "/grants.yaml"
	const grants = `grants: {g: {base_url: "http://127.0.0.1:9", callers: [a], allow_in_sessions: true, credential: {env: API_TOKEN}, routes: [{method: GET, path: /never-called}]}}`
	Must(0, os.WriteFile(path, []byte(grants), 0o600))
	m := Manager(t, Wasm(t, wasm.Config{}), sessions.Config{Broker: Must(broker.Load(path, broker.Config{}))})
	session := open(t, m, "a", "k")
	Value(t, session, "var planted = 1")
	Value(t, session, "planted++")
	wantStates(t, m, session, "[{0 true} {1 true}]")

	_, _, err := m.Open(t.Context(), sessions.Options{Owner: "a", Key: "k", Grants: []string{"g"}, WidenGrants: true})
	Must(0, err)
	wantNoRewind(t, session, 2, sandbox.ErrNotExact)
	Value(t, session, "1")
	wantStates(t, m, session, "[{2 false}]")
	wantNoRewind(t, session, 1, sandbox.ErrStateNotFound)
	wantNoRewind(t, session, 2, sandbox.ErrNotExact)
	_, err = session.ForkAt(t.Context(), "", 1)
	wantCause(t, err, sandbox.ErrStateNotFound)

	fork := Must(session.ForkAt(t.Context(), "", 2))
	Must(session.Rewind(t.Context(), sandbox.Rewind{ToSequence: 2, AllowFilesOnly: true}))
	if got := Value(t, session, "typeof planted") + Value(t, fork, "typeof planted"); got != "'undefined''undefined'" || fork.HasSnapshot() {
		t.Error("got", got)
	}
}

func TestEarlierStatesGiveWayToCalls(t *testing.T) {
	m := Manager(t, Wasm(t, wasm.Config{}), sessions.Config{BytesPerUser: 1200 << 10})
	openFor := func(user string) *sessions.Session {
		session, _, err := m.Open(t.Context(), sessions.Options{Owner: "a", User: user})
		return Must(session, err)
	}
	// The file is written in pieces, so that the interpreter's memory stays small.
	const write = `require('fs').writeFileSync('a', '')
		for (let i = 0; i < 300; i++) require('fs').appendFileSync('a', Uint8Array.from({ length: 1000 }, () => Math.random() * 256))`
	bystander, idle, busy := openFor("other"), openFor("u"), openFor("u")
	for _, session := range []*sessions.Session{bystander, bystander, idle, idle} {
		Value(t, session, write)
	}
	wantStates(t, m, idle, "[{0 true} {1 true}]")
	if bytes := Must(m.Get(t.Context(), "a", idle.ID())).Info().StoredBytes; bytes < 600e3 {
		t.Errorf("with two versions of the file, it is charged %d bytes", bytes)
	}

	tooLarge := RandomBytes(1, 2<<20)
	_, _, err := idle.UploadPart(t.Context(), uploadOf(tooLarge), 0, tooLarge[:100])
	Refused(t, err, sandbox.ReasonCapacity, "no room")
	wantStates(t, m, idle, "[{0 true} {1 true}]")

	// The oldest go first, though they are another session's.
	Value(t, busy, write)
	Value(t, busy, "1")
	Value(t, busy, write)
	Value(t, busy, "1")
	wantStates(t, m, idle, "[]")
	wantStates(t, m, busy, "[{0 true} {1 true} {2 true} {3 true}]")
	wantNoRewind(t, idle, 1, sandbox.ErrStateNotFound)

	// The quota is full now, and making room must not cost a rewind its target.
	Value(t, busy, write)
	Must(rewind(t, busy, 1))
	large := RandomBytes(1, 100e3)
	Must(busy.Upload(t.Context(), "b", bytes.NewReader(large), int64(len(large)), sandbox.TransferOptions{}))
	wantStates(t, m, bystander, "[{0 true} {1 true}]")
}

// cramped is a store whose disk is full until some earlier state has been dropped.
type cramped struct {
	store.Store
	full bool
}

func (c *cramped) Claim(ctx context.Context, s *store.Session, call store.Call, quotas store.Quotas) error {
	if c.full {
		return store.ErrFull
	}
	return c.Store.Claim(ctx, s, call, quotas)
}

func (c *cramped) DropEarlier(ctx context.Context, account *store.Account, bytes int64) (bool, error) {
	dropped, err := c.Store.DropEarlier(ctx, account, bytes)
	c.full = c.full && !dropped
	return dropped, err
}

func TestEarlierStatesGiveWayOnAFullDisk(t *testing.T) {
	disk := &cramped{Store: memstore.New()}
	m := Manager(t, Wasm(t, wasm.Config{}), sessions.Config{Store: disk})
	session, others := open(t, m, "a", "k"), open(t, m, "b", "k")
	for range 2 {
		Value(t, session, "require('fs').appendFileSync('a', 'x')")
	}
	disk.full = true
	Value(t, others, "1")
	wantStates(t, m, session, "[]")
	disk.full = true
	_, err := others.Run(t.Context(), JS("1"))
	Refused(t, err, sandbox.ReasonEnvironment, "disk is full")
}

func TestTheNumberOfEarlierStates(t *testing.T) {
	provider := Wasm(t, wasm.Config{})
	for setting, want := range map[int]int{0: 20, 2: 2, -1: 0} {
		m := Manager(t, provider, sessions.Config{EarlierStates: setting})
		session := open(t, m, "a", "k")
		for range 22 {
			Value(t, session, "1")
		}
		if got := Must(m.Get(t.Context(), "a", session.ID())).Info().EarlierStates; len(got) != want {
			t.Errorf("with %d it keeps %v", setting, got)
		}
		wantNoRewind(t, session, uint64(21-want), sandbox.ErrStateNotFound)
		Must(rewind(t, session, uint64(22-want)))
	}
	if _, err := sessions.NewManager(provider, sessions.Config{EarlierStates: 101}); err == nil {
		t.Error("101 was accepted")
	}
}

func TestPausesPushNoStateOut(t *testing.T) {
	session := open(t, Manager(t, Wasm(t, wasm.Config{}), sessions.Config{EarlierStates: 2}), "a", "k")
	Value(t, session, "var n = 0")
	req := JS("while (n < 30) n = await tools.next(n)")
	req.Pausable = &sandbox.Pausable{Tools: []string{"next"}}
	for res := Must(session.Run(t.Context(), req)); res.Pending != nil; {
		id := res.Pending[0].ID
		res = Must(session.Run(t.Context(), sandbox.Request{Resume: &sandbox.Resume{Answers: []sandbox.Answer{{ID: id, Output: id}}}}))
	}
	res := Must(rewind(t, session, 1))
	unanswered := slices.ContainsFunc(res.Lasting, func(call sandbox.LastingCall) bool { return !call.Answered })
	if got := Value(t, session, "n"); got != "0" || len(res.Lasting) != 30 || unanswered {
		t.Errorf("got %s after %+v", got, res.Lasting)
	}
}

func TestAnotherProvidersStatesHaveOnlyFiles(t *testing.T) {
	config, backend := sessions.Config{Store: memstore.New()}, count(t)
	backend.desc.Provider = "other"
	first := Manager(t, run.NewProvider(backend), config)
	Value(t, open(t, first, "a", "k"), "var n = 1")
	Value(t, open(t, first, "a", "k"), "n++")
	Must(0, first.Close())

	second := Manager(t, Wasm(t, wasm.Config{}), config)
	session := open(t, second, "a", "k")
	wantStates(t, second, session, "[{0 true} {1 false}]")
	wantNoRewind(t, session, 1, sandbox.ErrNotExact)
	Value(t, session, "1")
	wantStates(t, second, session, "[{0 true} {1 false} {2 false}]")
	wantNoRewind(t, session, 1, sandbox.ErrNotExact)
}

// unheard is a store whose next commit is made, and reported as failed.
type unheard struct {
	store.Store
	losesReply bool
}

func (u *unheard) Commit(ctx context.Context, change store.Change) error {
	err := u.Store.Commit(ctx, change)
	if u.losesReply {
		u.losesReply = false
		return errors.New("the connection broke")
	}
	return err
}

func TestARewindThatCannotBeStored(t *testing.T) {
	link := &unheard{Store: memstore.New()}
	disk := &flaky{Store: link}
	session := open(t, Manager(t, Wasm(t, wasm.Config{}), sessions.Config{Store: disk}), "a", "k")
	Value(t, session, "var n = 1")
	Value(t, session, "n++")

	disk.failures.Store(1)
	_, err := rewind(t, session, 1)
	Refused(t, err, sandbox.ReasonEnvironment, "disk is full")
	if got := Value(t, session, "++n"); got != "3" {
		t.Error("after a refused rewind, got", got)
	}

	link.losesReply = true
	req := sandbox.Request{ID: "once", Rewind: &sandbox.Rewind{ToSequence: 1}}
	res := Must(session.Run(t.Context(), req))
	Value(t, session, "n += 10")
	if again := Must(session.Run(t.Context(), req)); again.Record.SHA256 != res.Record.SHA256 || Value(t, session, "n") != "11" {
		t.Errorf("the rewind was made twice, or not at all: %+v", again)
	}
}

// dead is a store that takes a claim and then nothing more, as if its daemon had been killed.
type dead struct{ store.Store }

func (dead) Commit(context.Context, store.Change) error    { return errors.New("killed") }
func (dead) Unclaim(context.Context, *store.Session) error { return errors.New("killed") }

func TestARewindThatACrashCutOffChangesNothing(t *testing.T) {
	provider, disk := Wasm(t, wasm.Config{}), memstore.New()
	session := open(t, Manager(t, provider, sessions.Config{Store: disk}), "a", "k")
	Value(t, session, "var n = 1")
	Value(t, session, "n++")
	req := sandbox.Request{ID: "cut-off", Rewind: &sandbox.Rewind{ToSequence: 1}}
	_, err := open(t, Manager(t, provider, sessions.Config{Store: dead{disk}}), "a", "k").Run(t.Context(), req)
	if _, nothingRan := sandbox.NotDispatchedReason(err); err == nil || nothingRan {
		t.Error("got", err)
	}
	if res := Must(session.Run(t.Context(), req)); res.Outcome != sandbox.OutcomeLost || !res.State.RolledBack || Value(t, session, "n") != "2" {
		t.Errorf("got %+v", res)
	}
	Must(rewind(t, session, 1))
	if got := Value(t, session, "n"); got != "1" {
		t.Error("a second try gave", got)
	}
}

// decayed is a store that has lost a part of each earlier state.
type decayed struct{ store.Store }

func (d decayed) PartsAt(ctx context.Context, id string, version int64) (map[string][]byte, error) {
	parts, err := d.Store.PartsAt(ctx, id, version)
	delete(parts, sandbox.PartFile+"a")
	return parts, err
}

func TestADamagedStateIsNotBroughtBack(t *testing.T) {
	session := open(t, Manager(t, Wasm(t, wasm.Config{}), sessions.Config{Store: decayed{memstore.New()}}), "a", "k")
	Value(t, session, "var n = 1; require('fs').writeFileSync('a', 'x')")
	Value(t, session, "n++")
	_, err := rewind(t, session, 1)
	Refused(t, err, sandbox.ReasonEnvironment, "at record 1: the stored data is damaged")
	if got := Value(t, session, "n"); got != "2" {
		t.Error("got", got)
	}
}
