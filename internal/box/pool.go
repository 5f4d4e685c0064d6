package box

import (
	"context"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	// A refill waits this long, so that it does not slow the short call that caused it.
	refillDelay  = 50 * time.Millisecond
	refillPause  = time.Second
	longestPause = 30 * time.Second
	// shelfLife keeps a pooled box far from the expiry that it was made with.
	shelfLife = 12 * time.Hour
)

// A Pool hands out boxes that have never been used, and takes none back.
type Pool struct {
	config      Config
	provider    Provider
	settings    protocol.Settings
	ready       chan *conn
	ctx         context.Context
	stop        context.CancelFunc
	work        sync.WaitGroup
	description sandbox.Description

	mu sync.Mutex
	// inUse says of each open instance whether it has one of the places that placed counts.
	inUse    map[*instance]bool
	placed   int
	sessions map[string]int
}

// NewPool returns a pool that is empty until [Pool.Offer].
func NewPool(provider Provider, config Config) *Pool {
	p := &Pool{provider: provider, config: config, settings: config.settings(), ready: make(chan *conn), inUse: map[*instance]bool{}, sessions: map[string]int{}}
	p.ctx, p.stop = context.WithCancel(context.Background())
	return p
}

// Offer sets what the pool describes itself as, and starts to keep boxes ready.
func (p *Pool) Offer(provider string, tier sandbox.Isolation, digest string, proof *Proof) {
	p.description = sandbox.Description{
		Provider: provider, Isolation: tier, Evidence: sandbox.Evidence{Digest: digest, Facts: proof.Facts},
		Languages: languages, Packages: proof.Packages, Projects: true, Limits: p.config.Limits, Simulators: proof.Simulators,
	}
	for range p.config.PoolSize {
		p.work.Go(p.keepOne)
	}
}

// Describe implements the method of [sandbox.Backend].
func (p *Pool) Describe() sandbox.Description { return p.description }

func (p *Pool) keepOne() {
	for pause := refillDelay; p.sleep(pause); {
		c, err := p.dial(p.ctx)
		if err != nil {
			pause = min(max(2*pause, refillPause), longestPause) // A call makes its own box, and reports why it cannot.
			continue
		}
		pause = refillDelay
		select {
		case p.ready <- c:
			continue
		case <-c.frames:
			pause = refillPause
		case <-time.After(shelfLife):
		case <-p.ctx.Done():
		}
		c.destroy()
	}
}

func (p *Pool) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-p.ctx.Done():
		return false
	}
}

// take makes a box if none is ready.
func (p *Pool) take(ctx context.Context) (*conn, error) {
	select {
	case c := <-p.ready:
		return c, nil
	default:
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.ctx, cancel)()
	return p.dial(ctx)
}

// Start implements the method of [sandbox.Backend].
func (p *Pool) Start(ctx context.Context, options sandbox.StartOptions) (sandbox.Instance, error) {
	in := &instance{pool: p, StartOptions: options}
	if err := p.enter(in); err != nil {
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

// enter keeps a quarter of the boxes for fresh runs and for owners that have no session's box.
func (p *Pool) enter(in *instance) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	room := p.config.MaxBoxes
	if in.Session && p.sessions[in.Owner] > 0 {
		room -= room / 4
	}
	if p.ctx.Err() != nil {
		return sandbox.Refuse(sandbox.ReasonEnvironment, "the provider is closed")
	}
	if p.placed >= room {
		return sandbox.Refuse(sandbox.ReasonCapacity, "too many boxes are in use, of a limit of %d: close a session", p.config.MaxBoxes)
	}
	if p.inUse[in] = true; in.Session {
		p.sessions[in.Owner]++
	}
	p.placed++
	p.work.Add(1)
	return nil
}

func (p *Pool) release(in *instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.inUse[in] {
		return
	}
	p.placed--
	if p.inUse[in] = false; in.Session {
		p.sessions[in.Owner]--
	}
}

func (p *Pool) leave(in *instance) {
	p.release(in)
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
