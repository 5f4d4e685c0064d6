package wasm

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs/engine"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A lineage is what a stored memory means something under: an engine and a base snapshot, each
// by its SHA-256. A session keeps the one that it began with.
type lineage struct {
	Engine string `json:"engine"`
	Base   string `json:"base"`
}

// runtimes has this release's runtime, and those of the stored sessions that have woken.
type runtimes struct {
	current *quickjs.Runtime
	options quickjs.Options

	mu       sync.Mutex
	own      lineage
	exported []byte

	loading sync.Mutex
	others  map[lineage]*quickjs.Runtime
}

// ownLineage is worked out at first need, since a program without sessions has none.
func (r *runtimes) ownLineage() (_ lineage, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.exported == nil {
		if r.exported, err = r.current.ExportBase(r.options); err != nil {
			return lineage{}, err
		}
		r.own = lineage{engine.SHA256, record.Hash(r.exported)}
	}
	return r.own, nil
}

// store puts this release's engine and base among the assets.
func (r *runtimes) store(ctx context.Context, assets sandbox.Assets) (lineage, error) {
	own, err := r.ownLineage()
	if err != nil {
		return own, err
	}
	binary, err := r.options.Engine()
	if err != nil {
		return own, err
	}
	return own, errors.Join(assets.Put(ctx, own.Engine, binary), assets.Put(ctx, own.Base, r.exported))
}

func (r *runtimes) find(ctx context.Context, assets sandbox.Assets, wanted lineage) (*quickjs.Runtime, error) {
	if own, err := r.ownLineage(); err != nil || own == wanted {
		return r.current, err
	}
	r.loading.Lock()
	defer r.loading.Unlock()
	if r.others[wanted] == nil {
		runtime, err := r.load(ctx, assets, wanted)
		if err != nil {
			return nil, fmt.Errorf("loading the engine that this session began with: %w", err)
		}
		r.others[wanted] = runtime
	}
	return r.others[wanted], nil
}

func (r *runtimes) load(ctx context.Context, assets sandbox.Assets, wanted lineage) (*quickjs.Runtime, error) {
	base, err := assets.Get(ctx, wanted.Base)
	if err != nil {
		return nil, err
	}
	if wanted.Engine == engine.SHA256 {
		return r.current.WithBase(r.options, base)
	}
	options := r.options
	options.Engine = sync.OnceValues(func() ([]byte, error) { return assets.Get(ctx, wanted.Engine) })
	return quickjs.ImportRuntime(context.WithoutCancel(ctx), options, base)
}

func (r *runtimes) close() (err error) {
	r.loading.Lock()
	defer r.loading.Unlock()
	for _, other := range r.others {
		err = errors.Join(err, other.Close())
	}
	return errors.Join(err, r.current.Close())
}
