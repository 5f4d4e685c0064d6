package memstore

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
)

type template struct {
	content []byte
	touched time.Time
}

func (m *memory) PutTemplate(_ context.Context, name string, content []byte) error {
	defer m.lock()()
	if m.templates[name] == nil {
		m.templates[name] = &template{content: content, touched: time.Now()}
	}
	return nil
}

func (m *memory) Template(_ context.Context, name string) ([]byte, error) {
	defer m.lock()()
	if m.templates[name] == nil {
		return nil, store.ErrNotFound
	}
	return m.templates[name].content, nil
}

func (m *memory) TouchTemplate(_ context.Context, name string) error {
	defer m.lock()()
	if m.templates[name] == nil {
		return store.ErrNotFound
	}
	m.templates[name].touched = time.Now()
	return nil
}

func (m *memory) CollectTemplates(_ context.Context, before time.Time) ([]string, error) {
	defer m.lock()()
	needed := map[string]bool{}
	for _, s := range m.byID {
		for _, part := range s.parts {
			needed[part.Template] = true
		}
		for _, old := range s.earlier {
			needed[old.Template] = true
		}
	}
	maps.DeleteFunc(needed, func(name string, _ bool) bool { return m.templates[name] == nil })
	maps.DeleteFunc(m.templates, func(name string, t *template) bool { return !needed[name] && t.touched.Before(before) })
	return slices.Sorted(maps.Keys(needed)), nil
}
