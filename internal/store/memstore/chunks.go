package memstore

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// scoped names a chunk among the sessions that share it.
type scoped struct {
	scope string
	ref   chunk.Ref
}

// shared is a chunk's content, and how many sessions hold it.
type shared struct {
	data     []byte
	sessions int
}

type staging struct {
	store.Staging
	refs []chunk.Ref
}

var errMissing = fmt.Errorf("%w: a chunk is missing", store.ErrDamaged)

func (m *memory) checkChunks(s *session, refs []chunk.Ref) error {
	scope := s.row.Scope()
	if slices.ContainsFunc(refs, func(ref chunk.Ref) bool { return m.chunks[scoped{scope, ref}] == nil }) {
		return errMissing
	}
	return nil
}

// hold counts one more hold on each chunk, all of which exist.
func (m *memory) hold(s *session, refs []chunk.Ref) {
	for _, ref := range refs {
		s.holds[ref]++
		if s.holds[ref] == 1 {
			m.chunks[scoped{s.row.Scope(), ref}].sessions++
			m.grow(s, int64(ref.Size)+store.ChunkCharge)
		}
	}
}

// release undoes hold.
func (m *memory) release(s *session, refs []chunk.Ref) {
	for _, ref := range refs {
		s.holds[ref]--
		if s.holds[ref] == 0 {
			delete(s.holds, ref)
			m.unshare(s, ref)
			m.grow(s, -int64(ref.Size)-store.ChunkCharge)
		}
	}
}

func (m *memory) unshare(s *session, ref chunk.Ref) {
	name := scoped{s.row.Scope(), ref}
	m.chunks[name].sessions--
	if m.chunks[name].sessions == 0 {
		delete(m.chunks, name)
	}
}

func (m *memory) grow(s *session, bytes int64) {
	s.row.StoredBytes += bytes
	m.charge(&s.row, sandbox.Usage{StoredBytes: bytes})
}

func (m *memory) Stage(_ context.Context, row *store.Session, seen *store.Staging, chunks []chunk.Chunk, quotas store.Quotas) error {
	defer m.lock()()
	s := m.byID[row.ID]
	if s == nil {
		return store.ErrNotFound
	}
	if len(chunks) == 0 {
		return nil
	}
	if err := m.checkQuotas(row, quotas, false); err != nil {
		return err
	}
	staged := s.stagings[seen.Name]
	if staged == nil {
		staged = &staging{}
	}
	if staged.Steps != seen.Steps {
		return store.ErrStale
	}
	if staged.Steps == 0 {
		m.grow(s, store.StagingCharge)
	}
	for _, c := range chunks {
		name := scoped{row.Scope(), c.Ref}
		if m.chunks[name] == nil {
			m.chunks[name] = &shared{data: slices.Clone(c.Data)}
		}
		m.hold(s, []chunk.Ref{c.Ref})
		staged.refs = append(staged.refs, c.Ref)
	}
	if seen.Only != nil {
		m.hold(s, seen.Only)
		m.release(s, staged.refs)
		staged.refs = slices.Clone(seen.Only)
	}
	seen.Steps++
	staged.Staging = *seen
	staged.Only = nil
	s.stagings[seen.Name] = staged
	return nil
}

func (m *memory) Staging(_ context.Context, id, name string) (store.Staging, error) {
	defer m.lock()()
	if staged := m.read(id).stagings[name]; staged != nil {
		return staged.Staging, nil
	}
	return store.Staging{Name: name}, store.ErrNotFound
}

func (m *memory) Unstage(_ context.Context, row *store.Session, name string) error {
	defer m.lock()()
	m.unstage(m.read(row.ID), name)
	return nil
}

func (m *memory) unstage(s *session, name string) {
	if staged := s.stagings[name]; staged != nil {
		delete(s.stagings, name)
		m.grow(s, -store.StagingCharge)
		m.release(s, staged.refs)
	}
}

func (m *memory) Chunk(_ context.Context, row *store.Session, ref chunk.Ref) ([]byte, error) {
	defer m.lock()()
	if found := m.chunks[scoped{row.Scope(), ref}]; found != nil {
		return found.data, nil
	}
	return nil, errMissing
}

func (m *memory) Collect(context.Context, bool) error {
	defer m.lock()()
	for _, s := range m.byID {
		for name, staged := range s.stagings {
			if staged.Due.Before(time.Now()) {
				m.unstage(s, name)
			}
		}
	}
	return nil
}
