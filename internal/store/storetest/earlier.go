package storetest

import (
	"crypto/sha256"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
)

// keepState lists the present state among the earlier ones, as the commit of a call does, and returns its version.
func keepState(r *store.Session) int64 {
	r.History.States = append(r.History.States, store.State{
		Sequence:  uint64(r.Version),
		Version:   r.Version,
		PartsSum:  noise(sha256.Size),
		Variables: store.VariablesLost,
	})
	return r.Version
}

// partValue makes a part with a name of one letter count as chunkCost.
func partValue() []byte { return noise(chunkCost - 1) }

// replacePart gives a part a value, or with nil removes it. It charges for the chunks and the earlier parts alone.
func (s suite) replacePart(r *store.Session, name string, value []byte, chunks ...chunk.Chunk) {
	s.Helper()
	staging := &store.Staging{Name: "call", Due: later()}
	s.is(s.store.Stage(s.Context(), r, staging, chunks, roomy), nil)
	parts := map[string]*store.Part{name: nil}
	if value != nil {
		parts[name] = &store.Part{Value: value, Chunks: refsOf(chunks...)}
	}
	s.is(s.store.Commit(s.Context(), store.Change{Session: r, Parts: parts, Unstage: []string{staging.Name}}), nil)
}

func (s suite) earlierStates() {
	ctx := s.Context()
	r := s.create("a", "", "u")
	r.History.Present = store.VariablesNone
	c := newChunks(3)
	first, second, other := partValue(), partValue(), partValue()
	large := noise(3 << 20)

	empty := keepState(r)
	s.replacePart(r, "f", first, c[0], c[1])
	s.replacePart(r, "g", other)
	withFirst := keepState(r)
	s.replacePart(r, "f", second, c[1], c[2])
	withSecond := keepState(r)
	s.replacePart(r, "f", nil)
	s.equal(must(s.store.Get(ctx, r.ID)).History, r.History)
	s.equal(must(s.store.PartsAt(ctx, r.ID, empty)), map[string][]byte{})
	s.equal(must(s.store.PartsAt(ctx, r.ID, withFirst)), map[string][]byte{"f": first, "g": other})
	s.equal(must(s.store.PartsAt(ctx, r.ID, withSecond)), map[string][]byte{"f": second, "g": other})
	s.equal(must(s.store.Parts(ctx, r.ID)), map[string][]byte{"g": other})
	s.wantStored(r, c, "111")
	s.wantCharged(r, 5, 5)

	// The chunk that both values share goes only with the later.
	r.History = r.History.Since(withSecond)
	s.replacePart(r, "h", large)
	s.wantStored(r, c, "011")
	s.wantCharged(r, 3, 3)

	withLarge := keepState(r)
	s.replacePart(r, "h", nil)
	s.equal(must(s.store.PartsAt(ctx, r.ID, withLarge))["h"], large)

	r.History.States = nil
	s.replacePart(r, "g", nil)
	s.wantStored(r, c, "000")
	s.wantCharged(r, 0, 0)
}

func (s suite) droppingEarlierStates() {
	ctx := s.Context()
	rows := []*store.Session{s.create("b", "", "u"), s.create("a", "", "v"), s.create("a", "", "u"), s.create("a", "", "u")}
	for round := range 3 {
		for _, r := range rows {
			if round > 0 {
				keepState(r)
			}
			s.replacePart(r, "f", partValue(), newChunks(1)...)
			time.Sleep(time.Millisecond) // The order is that of the clock.
		}
	}
	drop := func(account *store.Account, bytes int64, want ...int) {
		s.Helper()
		s.equal(must(s.store.DropEarlier(ctx, account, bytes)), true)
		for i, r := range rows {
			now := must(s.store.Get(ctx, r.ID))
			s.equal([]int64{int64(len(now.History.States)), now.StoredBytes, now.Version}, []int64{int64(want[i]), int64(2*want[i]+1) * chunkCost, r.Version})
		}
	}
	user := &store.Account{Owner: "a", User: "u"}
	drop(user, 1, 2, 2, 1, 2)
	drop(&store.Account{Owner: "a"}, 2*chunkCost+1, 2, 1, 1, 1)
	drop(nil, 1, 1, 1, 1, 1)
	drop(user, 1<<30, 1, 1, 0, 0)
	s.equal(must(s.store.DropEarlier(ctx, user, 1)), false)
	s.wantCharged(rows[3], 1, 5)

	// A commit that still lists the dropped states does not bring them back.
	stale := rows[3]
	kept := keepState(stale)
	s.replacePart(stale, "f", nil)
	states := must(s.store.Get(ctx, stale.ID)).History.States
	s.equal([]int64{int64(len(states)), states[0].Version}, []int64{1, kept})

	must(s.store.Delete(ctx, stale.ID, time.Time{}))
	s.equal(must(s.store.PartsAt(ctx, stale.ID, kept)), map[string][]byte{})
	s.wantCharged(rows[2], 1, 4)
}

func (s suite) earlierTemplate() {
	ctx := s.Context()
	r := s.create("a", "", "")
	s.is(s.store.PutTemplate(ctx, "t", []byte{1}), nil)
	s.is(s.store.Commit(ctx, store.Change{Session: r, Parts: map[string]*store.Part{"delta": {Value: []byte{1}, Template: "t"}}}), nil)
	keepState(r)
	s.replacePart(r, "delta", nil)
	s.equal(must(s.store.CollectTemplates(ctx, later())), []string{"t"})
	must(s.store.DropEarlier(ctx, nil, 1))
	s.equal(len(must(s.store.CollectTemplates(ctx, later()))), 0)
	s.is(failure(s.store.Template(ctx, "t")), store.ErrNotFound)
}
