package memstore

import (
	"context"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
)

type part struct {
	*store.Part
	// since is the first version that had it.
	since int64
}

// writeParts adds, replaces and removes parts, as of a version. If it fails, it has changed nothing.
func (m *memory) writeParts(s *session, parts map[string]*store.Part, version int64, keepsEarlier bool) error {
	for _, part := range parts {
		if part == nil {
			continue
		}
		if err := m.checkChunks(s, part.Chunks); err != nil {
			return err
		}
	}
	// A chunk may move from one part to another, so all are held before any is released.
	for _, part := range parts {
		if part != nil {
			m.hold(s, part.Chunks)
		}
	}
	for name, replacement := range parts {
		old := s.parts[name]
		if old != nil && keepsEarlier {
			m.keepEarlier(s, name, old, version)
		} else if old != nil {
			m.release(s, old.Chunks)
		}
		delete(s.parts, name)
		if replacement != nil {
			s.parts[name] = &part{Part: replacement, since: version}
		}
	}
	return nil
}

func (m *memory) Parts(_ context.Context, id string) (map[string][]byte, error) {
	defer m.lock()()
	values := map[string][]byte{}
	for name, part := range m.read(id).parts {
		values[name] = part.Value
	}
	return values, nil
}

func (m *memory) Part(_ context.Context, id, name string) (store.Part, error) {
	defer m.lock()()
	part := m.read(id).parts[name]
	if part == nil {
		return store.Part{}, store.ErrNotFound
	}
	return store.Part{Value: part.Value, Summary: part.Summary}, nil
}

func (m *memory) Summaries(_ context.Context, id, prefix string) (map[string][]byte, error) {
	defer m.lock()()
	summaries := map[string][]byte{}
	for name, part := range m.read(id).parts {
		if strings.HasPrefix(name, prefix) {
			summaries[name] = part.Summary
		}
	}
	return summaries, nil
}
