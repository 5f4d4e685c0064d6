package testkit

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

// This file has a property test of rewinds, which the providers that keep variables share.

// modelStates is few, so that states are dropped often.
const modelStates = 6

// A modelState is what a session should hold.
type modelState struct {
	// log is the one variable. Each cell appends to it.
	log   string
	files map[string]string
	// stored is set once the variable is sure to be in the store.
	stored bool
}

// A modelSession has the state that each of a session's records left.
type modelSession struct {
	id     string
	states []modelState
}

func (m *modelSession) present() *modelState { return &m.states[len(m.states)-1] }

// next adds a record that leaves a copy of a state.
func (m *modelSession) next(from modelState) *modelState {
	from.files = maps.Clone(from.files)
	m.states = append(m.states, from)
	return m.present()
}

type rewindModel struct {
	*testing.T
	random   *rand.Rand
	provider *sandbox.Provider
	open     func() sessions.Store
	store    sessions.Store
	manager  *sessions.Manager
	sessions []*modelSession
}

// RewindAtRandom mixes cells, writes, forks, rewinds, sleep and restarts of the manager and its store, and compares
// the sessions with a plain model. Each call of open must give the same, at first empty, store.
func RewindAtRandom(t *testing.T, provider *sandbox.Provider, open func() sessions.Store, seed uint64, steps int) {
	t.Helper()
	r := &rewindModel{T: t, random: rand.New(rand.NewPCG(seed, 0)), provider: provider, open: open}
	r.start()
	defer r.stop()
	first, _, err := r.manager.Open(t.Context(), sessions.Options{})
	r.sessions = []*modelSession{{id: Must(first, err).ID(), states: []modelState{{files: map[string]string{}}}}}
	acts := []func(*modelSession, *sessions.Session){
		r.runCell, r.runCell, r.runCell, r.runCell, r.writeFile, r.rewind, r.rewind, r.rewind, r.fork, r.storeVariables, r.sleep, r.restart,
	}
	for step := 0; step < steps && !t.Failed(); step++ {
		model := r.sessions[r.random.IntN(len(r.sessions))]
		acts[r.random.IntN(len(acts))](model, r.find(model))
		r.checkStored(model)
	}
	for _, model := range r.sessions {
		r.runCell(model, r.find(model))
		Must(0, r.find(model).Close(t.Context()))
	}
	if total, _, err := r.manager.Usage(t.Context(), "", sessions.UsageFilter{}); err != nil || total.StoredBytes != 0 {
		t.Errorf("with every session closed, the usage is %+v, %v", total, err)
	}
}

func (r *rewindModel) start() {
	r.store = r.open()
	r.manager = Must(sessions.NewManager(r.provider, sessions.Config{Store: r.store, EarlierStates: modelStates}))
}

func (r *rewindModel) stop() {
	Must(0, errors.Join(r.manager.Close(), r.store.Close()))
}

func (r *rewindModel) find(model *modelSession) *sessions.Session {
	return Must(r.manager.Get(r.Context(), "", model.id))
}

func (r *rewindModel) fileName() string { return string(rune('a' + r.random.IntN(3))) }

// runCell appends to the variable and to a file, and may remove another.
func (r *rewindModel) runCell(model *modelSession, session *sessions.Session) {
	const js = `globalThis.log = (globalThis.log ?? "") + %[1]q; require("fs").rmSync(%[3]q, { force: true });
		require("fs").appendFileSync(%[2]q, %[1]q); log`
	const python = "import pathlib\nlog = globals().get('log', '') + %[1]q\npathlib.Path(%[3]q).unlink(True)\n" +
		"with open(%[2]q, 'a') as file: file.write(%[1]q)\nlog"
	letter := string(rune('a' + r.random.IntN(26)))
	appended := r.fileName()
	removed := string(rune('a' + r.random.IntN(12)))
	req := JS(fmt.Sprintf(js, letter, appended, removed))
	if r.provider.Describe().Checkpoints {
		req = Python(fmt.Sprintf(python, letter, appended, removed))
	}
	res := Must(session.Run(r.Context(), req))
	wasEmpty := model.present().log == ""
	state := model.next(*model.present())
	state.log += letter
	state.stored = r.provider.Describe().Snapshots
	delete(state.files, removed)
	state.files[appended] += letter
	// A long value is printed in pieces.
	got := strings.NewReplacer("'", "", "+", "", " ", "", "\n", "").Replace(res.Value)
	if got != state.log || !wasEmpty && res.State.FreshInterpreter {
		r.Errorf("record %d gave %s with %+v and %+v, want %q", res.Record.Sequence, res.Value, res.State, res.Error, state.log)
	}
}

// writeFile writes a file that is large enough for chunks half of the time.
func (r *rewindModel) writeFile(model *modelSession, session *sessions.Session) {
	size := []int{10, 300 << 10}[r.random.IntN(2)]
	file := sandbox.File{Path: r.fileName(), Content: RandomBytes(byte(r.random.IntN(4)), size)}
	Must(session.WriteFiles(r.Context(), file))
	state := model.next(*model.present())
	state.files[file.Path] = string(file.Content)
	state.stored = r.provider.Describe().Snapshots
}

// pickState returns a recent record, and whether the session should still keep its state.
func (r *rewindModel) pickState(model *modelSession) (sequence uint64, kept bool) {
	back := r.random.IntN(min(modelStates+2, len(model.states)))
	return uint64(len(model.states) - 1 - back), back <= modelStates
}

func (r *rewindModel) rewind(model *modelSession, session *sessions.Session) {
	to, kept := r.pickState(model)
	target := model.states[to]
	allowFilesOnly := r.random.IntN(2) == 0
	res, err := session.Rewind(r.Context(), sandbox.Rewind{ToSequence: to, AllowFilesOnly: allowFilesOnly})
	mustBeExact := target.stored || target.log == "" && len(target.files) == 0 && to == 0
	switch {
	case !kept && errors.Is(err, sandbox.ErrStateNotFound):
	case !mustBeExact && !allowFilesOnly && errors.Is(err, sandbox.ErrNotExact):
	case !kept || err != nil || !res.State.StateKept && (mustBeExact || !allowFilesOnly):
		r.Errorf("a rewind from record %d to %d gave %+v, %v", len(model.states)-1, to, res.State, err)
	default:
		state := model.next(target)
		state.stored = true
		if !res.State.StateKept {
			state.log = ""
		}
	}
}

func (r *rewindModel) fork(model *modelSession, session *sessions.Session) {
	at, kept := r.pickState(model)
	fork, err := session.ForkAt(r.Context(), "", at)
	if !kept && errors.Is(err, sandbox.ErrStateNotFound) {
		return
	}
	state := model.states[at]
	if !kept || err != nil || state.stored && state.log != "" && !fork.HasSnapshot() {
		r.Fatalf("a fork from record %d at %d gave %v, or lacks the variables", len(model.states)-1, at, err)
	}
	if !fork.HasSnapshot() {
		state.log = ""
	}
	state.stored = true
	copied := &modelSession{id: fork.ID()}
	copied.next(state)
	r.checkStored(copied)
	r.sessions = append(r.sessions, copied)
	// Closing a session must not take what its forks share.
	if len(r.sessions) > 3 {
		Must(0, r.find(r.sessions[0]).Close(r.Context()))
		*r.sessions[0] = *copied
		r.sessions = r.sessions[:3]
	}
}

// markStored notes that the present variables are in the store. A box with none has nothing to copy.
func markStored(model *modelSession) {
	state := model.present()
	state.stored = state.stored || state.log != ""
}

func (r *rewindModel) storeVariables(model *modelSession, session *sessions.Session) {
	markStored(model)
	if state := Must(session.StoreVariables(r.Context())); model.present().stored && !state.Exact {
		r.Errorf("storing the variables gave %+v", state)
	}
}

func (r *rewindModel) sleep(model *modelSession, session *sessions.Session) {
	Must(0, session.Sleep(r.Context()))
	markStored(model)
}

func (r *rewindModel) restart(*modelSession, *sessions.Session) {
	r.stop()
	r.start()
	for _, model := range r.sessions {
		markStored(model)
	}
}

// checkStored compares the files and the list of earlier states. It wakes no sandbox.
func (r *rewindModel) checkStored(model *modelSession) {
	session := r.find(model)
	got := map[string]string{}
	for _, file := range Must(session.ListFiles(r.Context())) {
		got[file.Path] = record.Hash(Must(session.ReadFile(r.Context(), file.Path)))
	}
	isContent := func(hash, content string) bool { return hash == record.Hash([]byte(content)) }
	latest := len(model.states) - 1
	if want := model.present().files; !maps.EqualFunc(got, want, isContent) {
		r.Errorf("at record %d, the files %v are not as %v should be", latest, got, slices.Sorted(maps.Keys(want)))
	}
	states := session.Info().EarlierStates
	if len(states) != min(latest, modelStates) {
		r.Fatalf("at record %d, it keeps %v", latest, states)
	}
	for i, state := range states {
		if int(state.Sequence) != latest-len(states)+i || model.states[state.Sequence].stored && !state.Exact {
			r.Errorf("at record %d, it keeps %v", latest, states)
		}
	}
}
