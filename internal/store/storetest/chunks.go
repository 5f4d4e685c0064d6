package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
)

// chunkCost is the same as a staging's, so that tests can count both in one unit.
const chunkCost = store.StagingCharge

// newChunks returns chunks that each count as chunkCost.
func newChunks(count int) (chunks []chunk.Chunk) {
	for range count {
		chunks = append(chunks, chunk.New(noise(chunkCost-store.ChunkCharge)))
	}
	return chunks
}

func refsOf(chunks ...chunk.Chunk) (refs []chunk.Ref) {
	for _, c := range chunks {
		refs = append(refs, c.Ref)
	}
	return refs
}

func later() time.Time { return time.Now().Add(time.Hour) }

// putPart replaces a part with one that holds these chunks, as a call does.
func (s suite) putPart(r *store.Session, name string, chunks ...chunk.Chunk) error {
	staging := &store.Staging{Name: "call", Due: later()}
	if err := s.store.Stage(s.Context(), r, staging, chunks, roomy); err != nil {
		return err
	}
	return s.store.Commit(s.Context(), store.Change{
		Session: r,
		Parts:   map[string]*store.Part{name: {Value: []byte{1}, Chunks: refsOf(chunks...)}},
		Unstage: []string{staging.Name},
	})
}

// wantStored checks which of some chunks a session can read. want has a 1 for each that it can.
func (s suite) wantStored(r *store.Session, chunks []chunk.Chunk, want string) {
	s.Helper()
	got := ""
	for _, c := range chunks {
		data, err := s.store.Chunk(s.Context(), r, c.Ref)
		switch {
		case err == nil && bytes.Equal(data, c.Data):
			got += "1"
		case errors.Is(err, store.ErrDamaged):
			got += "0"
		default:
			s.Fatal(err)
		}
	}
	s.equal(got, want)
}

// wantCharged checks what a session and its owner are charged, in chunks and stagings.
func (s suite) wantCharged(r *store.Session, session, owner int64) {
	s.Helper()
	total, _, err := s.store.Usage(s.Context(), r.Owner, store.Filter{Limit: 1})
	s.is(err, nil)
	s.equal([]int64{must(s.store.Get(s.Context(), r.ID)).StoredBytes, total.StoredBytes}, []int64{session * chunkCost, owner * chunkCost})
}

func (s suite) chunks() {
	ctx := s.Context()
	c := newChunks(6)
	first := s.create("a", "", "u")
	s.is(s.putPart(first, "one", c[0], c[1], c[0], c[2], c[3], c[4]), nil)
	s.is(s.putPart(first, "two", c[1]), nil)
	s.wantCharged(first, 5, 5)
	s.is(s.putPart(first, "one", c[0], c[2], c[3], c[5]), nil)
	s.wantStored(first, c, "111101")
	s.wantCharged(first, 5, 5)

	fork := row("a", "", "u")
	s.is(s.store.Create(ctx, fork, map[string]*store.Part{"one": {Value: []byte{1}, Chunks: refsOf(c[0], c[2])}}, roomy), nil)
	s.equal(fork.StoredBytes, int64(2*chunkCost))
	s.wantCharged(fork, 2, 7)
	s.is(s.store.Commit(ctx, store.Change{Session: first, Parts: map[string]*store.Part{"two": nil}}), nil)
	s.wantStored(first, c, "101101")
	must(s.store.Delete(ctx, first.ID, time.Time{}))
	s.wantStored(fork, c, "101000")
	s.wantCharged(fork, 2, 2)

	gone := map[string]*store.Part{"one": {Value: []byte{1}, Chunks: refsOf(c[1])}}
	s.is(s.store.Commit(ctx, store.Change{Session: fork, Parts: gone}), store.ErrDamaged)
	s.wantStored(fork, c, "101000")
	must(s.store.Delete(ctx, fork.ID, time.Time{}))
	s.wantStored(fork, c, "000000")
}

func (s suite) scopes() {
	c := newChunks(1)
	s.is(s.putPart(s.create("a", "", "u"), "file", c...), nil)
	s.wantStored(s.create("a", "", "u"), c, "1")
	for _, other := range []*store.Session{s.create("a", "", "v"), s.create("b", "", "u"), s.create("a", "", "")} {
		s.wantStored(other, c, "0")
	}
	nameless := s.create("c", "", "")
	s.is(s.putPart(nameless, "file", c...), nil)
	s.wantStored(s.create("c", "", ""), c, "0")
	fork := row("c", "", "")
	fork.Family = nameless.ID
	s.is(s.store.Create(s.Context(), fork, nil, roomy), nil)
	s.wantStored(must(s.store.Get(s.Context(), fork.ID)), c, "1")
}

func (s suite) stagings() {
	ctx := s.Context()
	c := newChunks(3)
	r := s.create("a", "", "u")
	upload := &store.Staging{Name: "upload", Progress: []byte("first"), Due: later()}
	behind := *upload
	s.is(s.store.Stage(ctx, r, upload, c[:1], roomy), nil)
	s.is(s.store.Stage(ctx, r, &behind, c[1:], roomy), store.ErrStale)
	full := store.Quotas{Owner: store.Usage{Bytes: 1}}
	s.equal(fmt.Sprint(s.store.Stage(ctx, r, upload, c[1:], full)), "this caller's sessions are at their storage limit of 1 bytes: close one")
	stored := must(s.store.Staging(ctx, r.ID, "upload"))
	s.equal([]any{stored.Steps, string(stored.Progress)}, []any{int64(1), "first"})

	s.is(s.store.Stage(ctx, r, &store.Staging{Name: "abandoned", Due: time.Now()}, c, roomy), nil)
	s.wantCharged(r, 3+2, 3+2)
	s.is(s.store.Collect(ctx, false), nil)
	s.is(failure(s.store.Staging(ctx, r.ID, "abandoned")), store.ErrNotFound)
	s.wantStored(r, c, "100")
	s.wantCharged(r, 1+1, 1+1)

	upload.Only = refsOf(c[1:]...)
	s.is(s.store.Stage(ctx, r, upload, c[1:], roomy), nil)
	s.wantStored(r, c, "011")
	s.wantCharged(r, 2+1, 2+1)

	must(s.store.Delete(ctx, r.ID, time.Time{}))
	s.is(s.store.Stage(ctx, r, upload, c, roomy), store.ErrNotFound)
	s.wantStored(r, c, "000")
}

func (s suite) requestChunks() {
	ctx := s.Context()
	c := newChunks(2)
	r := s.create("a", "", "")
	claim := func() {
		s.is(s.store.Stage(ctx, r, &store.Staging{Name: "request", Due: later()}, c, roomy), nil)
		s.is(s.store.Claim(ctx, r, store.Call{Sequence: 1, RequestID: "one", Files: []byte("note"), Chunks: refsOf(c...)}, roomy), nil)
		s.is(s.store.Unstage(ctx, r, "request"), nil)
	}
	claim()
	s.is(s.store.Unclaim(ctx, r), nil)
	s.wantStored(r, c, "00")
	s.wantCharged(r, 0, 0)

	claim()
	r.Sequence = 1
	written := map[string]*store.Part{"file": {Value: []byte{1}, Chunks: refsOf(c...)}}
	s.is(s.store.Commit(ctx, store.Change{Session: r, Record: []byte{1}, Parts: written}), nil)
	s.wantCharged(r, 2, 2)
	s.is(s.store.Commit(ctx, store.Change{Session: r, Parts: map[string]*store.Part{"file": nil}}), nil)
	s.wantStored(r, c, "11")
	s.equal(string(must(s.store.Call(ctx, r.ID, 1)).Files), "note")
}

// racingForChunks has one user's sessions take and drop the same chunks at once.
func (s suite) racingForChunks() {
	c := newChunks(8)
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			for range 15 {
				r := row("a", "", "u")
				err := errors.Join(s.store.Create(s.Context(), r, nil, roomy), s.putPart(r, "file", c[:6]...), s.putPart(r, "file", c[2:]...))
				for _, each := range c[2:] {
					err = errors.Join(err, failure(s.store.Chunk(s.Context(), r, each.Ref)))
				}
				if err := errors.Join(err, failure(s.store.Delete(s.Context(), r.ID, time.Time{}))); err != nil {
					s.Error(err)
				}
			}
		})
	}
	all.Wait()
	s.wantStored(row("a", "", "u"), c, "00000000")
}
