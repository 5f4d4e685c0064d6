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

// A lineage names an engine and a base snapshot, each by its SHA-256. A stored memory is full of
// addresses in those two, so a session keeps the lineage that it began with, even after an upgrade.
type lineage struct {
	Engine string `json:"engine"`
	Base   string `json:"base"`
}

// runtimes holds this release's runtime, and one for each older lineage that a session has woken with.
type runtimes struct {
	current *quickjs.Runtime
	options quickjs.Options

	// mu guards the current runtime's lineage and its exported base, which are set once.
	mu       sync.Mutex
	own      lineage
	exported []byte

	// loading guards others. It is a separate lock because it is held while an old engine compiles.
	loading sync.Mutex
	others  map[lineage]*quickjs.Runtime
}

// ownLineage returns the lineage of the current runtime. It is worked out at first use, since a
// program that stores no sessions never needs it.
func (r *runtimes) ownLineage() (_ lineage, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.exported == nil {
		r.exported, err = r.current.ExportBase(r.options)
		if err != nil {
			return lineage{}, err
		}
		r.own = lineage{Engine: engine.SHA256, Base: record.Hash(r.exported)}
	}
	return r.own, nil
}

// store saves this release's engine and base as assets, so that a later release can still run the
// sessions that began on them.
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

// find returns the runtime for a lineage, and loads it from the assets if this is its first use.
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

// load makes the runtime for an older lineage. If only the base differs, it shares the compiled
// engine.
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
	// Other sessions will share the runtime, so this call's end must not cancel its compilation.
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
