package sessions

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/wait"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/checkpoint"
)

// touchEvery is how often a template in use is touched in the store, and how often the unused ones are looked for.
// It is far below [store.TemplateGrace].
const touchEvery = time.Hour

// templates implements [checkpoint.Templates] on the store.
type templates struct {
	store store.Store

	// mu is held while a template is being stored, so that the first checkpoints do not each store it.
	mu      sync.Mutex
	touched map[string]time.Time
}

func (t *templates) Ensure(ctx context.Context, name string, archive func() ([]byte, error)) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.touched[name]) < touchEvery {
		return nil
	}
	err := t.store.TouchTemplate(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		var content []byte
		content, err = archive()
		if err == nil {
			err = t.store.PutTemplate(ctx, name, content)
		}
	}
	if err == nil {
		t.touched[name] = time.Now().Round(0) // The wall clock goes on while a machine is suspended.
	}
	return err
}

func (t *templates) Get(ctx context.Context, name string) ([]byte, error) {
	content, err := t.store.Template(ctx, name)
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrDamaged) {
		return nil, fmt.Errorf("%w: its template: %w", checkpoint.ErrDamaged, err)
	}
	return content, err
}

// tendCheckpoints runs until the manager closes. It tells the provider which templates the stored sessions need.
func (m *Manager) tendCheckpoints() {
	if err := m.adoptBoxes(); m.closing.Err() == nil && err != nil {
		m.logCheckpointFailure(err)
	}
	for {
		needed, err := m.store.CollectTemplates(m.closing, time.Now().Add(-store.TemplateGrace))
		if err == nil {
			m.checkpoints.KeepTemplates(needed)
		} else {
			_ = m.refusal(m.closing, err) // This logs the failure.
		}
		if !wait.For(m.closing, touchEvery) {
			return
		}
	}
}
