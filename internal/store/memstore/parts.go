package memstore

import (
	"context"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
)

// writeParts adds, replaces and removes parts. If it fails, it has changed nothing.
func (m *memory) writeParts(s *session, parts map[string]*store.Part) error {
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
	for name, part := range parts {
		if old := s.parts[name]; old != nil {
			m.release(s, old.Chunks)
		}
		delete(s.parts, name)
		if part != nil {
			s.parts[name] = part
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
