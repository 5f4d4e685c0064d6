package box

import (
	"context"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	// refillDelay comes before each refill, so that making a box does not slow the short call that took
	// the last one.
	refillDelay = 50 * time.Millisecond
	// After a failure, the wait starts at minBackoff and doubles up to maxBackoff.
	minBackoff = time.Second
	maxBackoff = 30 * time.Second
	// maxReadyAge is when an unused box is replaced, so that none is handed out close to its provider's
	// expiry.
	maxReadyAge = 12 * time.Hour
)

// A Pool keeps new boxes ready, and gives each to one sandbox. A box is never reused.
//
// A provider calls [NewPool], then [Pool.Prove], and then [Pool.Offer]. The pool is then its
// [sandbox.Backend].
type Pool struct {
	config   Config
	provider Provider
	settings protocol.Settings
	// ready has no buffer. Each ready box is held by a goroutine that waits to send it.
	ready chan *conn
	// ctx ends when the pool is closed.
	ctx  context.Context
	stop context.CancelFunc
	// work counts the refill goroutines and the open instances.
	work        sync.WaitGroup
	description sandbox.Description

	// mu guards the fields below.
	mu sync.Mutex
	// inUse has every open instance, and says whether it still counts against MaxBoxes.
	inUse map[*instance]bool
	// counted is the number of instances that count, and sessions is the number of each owner's sessions
	// among them.
	counted  int
	sessions map[string]int
}

// NewPool returns a pool that is empty until [Pool.Offer].
func NewPool(provider Provider, config Config) *Pool {
	p := &Pool{
		provider: provider,
		config:   config,
		settings: config.settings(),
		ready:    make(chan *conn),
		inUse:    map[*instance]bool{},
		sessions: map[string]int{},
	}
	p.ctx, p.stop = context.WithCancel(context.Background())
	return p
}

// Offer sets the pool's description, and starts to keep PoolSize boxes ready. Call it once, before the
// pool is shared.
func (p *Pool) Offer(provider string, tier sandbox.Isolation, digest string, proof *Proof) {
	p.description = sandbox.Description{
		Provider:   provider,
		Isolation:  tier,
		Evidence:   sandbox.Evidence{Digest: digest, Facts: proof.Facts},
		Languages:  languages,
		Packages:   proof.Packages,
		Projects:   true,
		Limits:     p.config.Limits,
		Simulators: proof.Simulators,
	}
	for range p.config.PoolSize {
		p.work.Go(p.keepOneReady)
	}
}

// Describe implements the method of [sandbox.Backend].
func (p *Pool) Describe() sandbox.Description { return p.description }

// keepOneReady holds one box ready until the pool closes, and makes another whenever that one is taken or lost.
func (p *Pool) keepOneReady() {
	delay := refillDelay
	for p.sleep(delay) {
		c, err := p.dial(p.ctx)
		if err != nil {
			// The error is dropped: a call that finds no box ready makes its own, and reports why it cannot.
			delay = min(max(2*delay, minBackoff), maxBackoff)
			continue
		}
		delay = refillDelay
		select {
		case p.ready <- c:
			continue
		case <-c.frames: // The box has ended, or has sent a frame that nobody asked for.
			delay = minBackoff
		case <-time.After(maxReadyAge):
		case <-p.ctx.Done():
		}
		c.destroy()
	}
}

// sleep returns false if the pool closes first.
func (p *Pool) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-p.ctx.Done():
		return false
	}
}

// take returns a ready box, or makes one if none is ready.
func (p *Pool) take(ctx context.Context) (*conn, error) {
	select {
	case c := <-p.ready:
		return c, nil
	default:
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	unlink := context.AfterFunc(p.ctx, cancel)
	defer unlink()
	return p.dial(ctx)
}

// Start implements the method of [sandbox.Backend].
func (p *Pool) Start(ctx context.Context, options sandbox.StartOptions) (sandbox.Instance, error) {
	in := &instance{pool: p, StartOptions: options}
	if err := p.admit(in); err != nil {
		return nil, err
	}
	in.mu.Lock()
	err := in.open(ctx)
	in.mu.Unlock()
	if err != nil {
		_ = in.Close()
		return nil, err
	}
	return in, nil
}

// admit counts an instance against MaxBoxes, or refuses it. An owner that already has a session's box
// cannot use the last quarter of the limit, which is left for fresh runs and for other owners.
func (p *Pool) admit(in *instance) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	room := p.config.MaxBoxes
	if in.Session && p.sessions[in.Owner] > 0 {
		room -= room / 4
	}
	if p.ctx.Err() != nil {
		return sandbox.Refuse(sandbox.ReasonEnvironment, "the provider is closed")
	}
	if p.counted >= room {
		return sandbox.Refuse(sandbox.ReasonCapacity, "too many boxes are in use, of a limit of %d: close a session", p.config.MaxBoxes)
	}
	p.inUse[in] = true
	if in.Session {
		p.sessions[in.Owner]++
	}
	p.counted++
	p.work.Add(1)
	return nil
}

// uncount stops counting an instance against MaxBoxes. It may be called more than once.
func (p *Pool) uncount(in *instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.inUse[in] {
		return
	}
	p.counted--
	p.inUse[in] = false
	if in.Session {
		p.sessions[in.Owner]--
		if p.sessions[in.Owner] == 0 {
			delete(p.sessions, in.Owner)
		}
	}
}

// forget must be called once for each admitted instance, when its box is gone or detached.
func (p *Pool) forget(in *instance) {
	p.uncount(in)
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.inUse, in)
	p.work.Done()
}

// Close destroys every box, and waits until they are gone.
func (p *Pool) Close() {
	p.mu.Lock()
	p.stop()
	for in := range p.inUse {
		go in.Close()
	}
	p.mu.Unlock()
	p.work.Wait()
}
