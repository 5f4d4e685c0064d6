package box

import (
	"context"
	"errors"
	"sync"
	"time"
)

// probeEvery is how often a pool that cannot make boxes tries again, for as long as it is asked how it is.
const probeEvery = 2 * time.Second

// health is what came of the latest attempt to make a box.
type health struct {
	mu      sync.Mutex
	failure error
	at      time.Time
	probing bool
}

// note takes the result of an attempt. A full quota is no failure, and nor is an attempt that its caller gave up.
func (h *health) note(ctx context.Context, err error) {
	if errors.Is(err, ErrBusy) {
		err = nil
	}
	if err != nil && ctx.Err() != nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failure = err
	h.at = time.Now()
}

// CheckHealth implements [sandbox.HealthChecker]. A pool that cannot make boxes is still healthy while it
// can reach the ones that it has, since a full cluster should not cut their sessions off too.
//
// A daemon that is not ready is sent no calls, so none would show that it has recovered. The pool
// therefore tries to make a box by itself.
func (p *Pool) CheckHealth(context.Context) error {
	h := &p.health
	h.mu.Lock()
	defer h.mu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	if h.failure != nil && !h.probing && time.Since(h.at) > probeEvery && p.ctx.Err() == nil {
		h.probing = true
		p.work.Go(p.probe)
	}
	if p.counted > 0 && !errors.Is(h.failure, ErrUnavailable) {
		return nil
	}
	return h.failure
}

func (p *Pool) probe() {
	if c, err := p.dial(p.ctx); err == nil {
		c.destroy()
	}
	p.health.mu.Lock()
	defer p.health.mu.Unlock()
	p.health.probing = false
}
