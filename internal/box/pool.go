package box

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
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
	// nodeDemand is for how long after a cell in Node the ready boxes get one. A box of a template has none at
	// first, since starting it costs more than restoring the box.
	nodeDemand = time.Hour
)

// A Pool keeps new boxes ready, and gives each to one sandbox. A box is never reused.
//
// A provider calls [NewPool], then [Pool.Prove], and then [Pool.Offer]. The pool is then its
// [sandbox.Backend].
type Pool struct {
	config   Config
	provider Provider
	// restorer is the provider, if it is one.
	restorer Restorer
	settings protocol.Settings
	// ready has no buffer. Each ready box is held by a goroutine that waits to send it.
	ready chan *conn
	// ctx ends when the pool is closed.
	ctx  context.Context
	stop context.CancelFunc
	// work counts the refill goroutines and the open instances.
	work        sync.WaitGroup
	description sandbox.Description

	// busy has a slot for each box that is in a call, and starting one for each that is being made for a call.
	busy, starting *admit.Gate
	health         health
	// lastNodeCell is the Unix time of the latest JavaScript or TypeScript cell.
	lastNodeCell atomic.Int64

	// mu guards the fields below, and each instance's occupancy.
	mu sync.Mutex
	// open has every instance that has not been forgotten.
	open map[*instance]bool
	// counted is the number of them that count against MaxBoxes, and leaving how many of those are being destroyed.
	counted, leaving int
	// leftImages is the number that have been evicted, and have an image that is not stored yet.
	leftImages int
	// changed is closed and replaced when a box becomes idle or stops counting.
	changed chan struct{}
}

// NewPool returns a pool that is empty until [Pool.Offer].
func NewPool(provider Provider, config Config) *Pool {
	p := &Pool{
		provider: provider,
		config:   config,
		settings: config.settings(),
		ready:    make(chan *conn),
		busy:     admit.NewGate("a box", config.MaxBoxes, admit.DefaultQueueLength, boxWait),
		starting: admit.NewGate("a box to start", 4*runtime.GOMAXPROCS(0), admit.DefaultQueueLength, boxWait),
		open:     map[*instance]bool{},
		changed:  make(chan struct{}),
	}
	p.ctx, p.stop = context.WithCancel(context.Background())
	return p
}

// Offer sets the pool's description, and starts to keep PoolSize boxes ready. Call it once, before the
// pool is shared.
func (p *Pool) Offer(provider string, tier sandbox.Isolation, digest string, proof *Proof) {
	p.description = sandbox.Description{
		Provider:    provider,
		Isolation:   tier,
		Evidence:    sandbox.Evidence{Digest: digest, Facts: proof.Facts},
		Languages:   languages,
		Packages:    proof.Packages,
		Projects:    true,
		Restart:     true,
		Pauses:      true,
		Checkpoints: p.restorer != nil,
		Limits:      p.config.Limits,
		Simulators:  proof.Simulators,
	}
	p.lastNodeCell.Store(0) // The proof's cells do not count.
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
		c, err := p.create(p.ctx, true)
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

func (p *Pool) ranNodeLately() bool {
	return time.Since(time.Unix(p.lastNodeCell.Load(), 0)) < nodeDemand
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

// untilClosed returns a context that also ends when the pool is closed.
func (p *Pool) untilClosed(ctx context.Context) (_ context.Context, cancel func()) {
	ctx, cancelCtx := context.WithCancel(ctx)
	unlink := context.AfterFunc(p.ctx, cancelCtx)
	return ctx, func() {
		unlink()
		cancelCtx()
	}
}

// take returns a ready box. If none is ready it makes one, once few enough others are starting.
func (p *Pool) take(ctx context.Context) (*conn, error) {
	select {
	case c := <-p.ready:
		return c, nil
	default:
	}
	slot, err := p.starting.Acquire(ctx, admit.ShareOf(ctx, ""))
	if err != nil {
		return nil, err
	}
	defer slot.Release()
	select {
	case c := <-p.ready:
		return c, nil
	default:
		return p.dial(ctx)
	}
}

// Start implements the method of [sandbox.Backend]. It waits for a box if all are in calls. All its
// steps wait for something else, so the call holds no processor meanwhile.
func (p *Pool) Start(ctx context.Context, options sandbox.StartOptions) (sandbox.Instance, error) {
	return p.StartChunked(ctx, options, nil)
}

// StartChunked implements [savedfile.ChunkedBackend].
func (p *Pool) StartChunked(ctx context.Context, options sandbox.StartOptions, chunks savedfile.Chunks) (sandbox.Instance, error) {
	in := &instance{pool: p, StartOptions: options, chunks: chunks}
	if err := p.start(ctx, in); err != nil {
		return nil, err
	}
	return in, nil
}

// start finds a place for a new instance, and gives it a box.
func (p *Pool) start(ctx context.Context, in *instance) error {
	ctx, cancel := p.untilClosed(ctx)
	defer cancel()
	admitted := false
	err := admit.TicketOf(ctx).Idle(ctx, func() error {
		if err := p.admit(ctx, in); err != nil {
			return err
		}
		admitted = true
		in.mu.Lock()
		defer in.mu.Unlock()
		return in.open(ctx)
	})
	if err == nil {
		in.vacateSoon() // The first call is expected next.
		return nil
	}
	if admitted && in.attached {
		_ = in.Detach() // A call that gave up must not cost the session its variables.
	} else if admitted {
		_ = in.Close()
	}
	return err
}

// Close destroys every box, and waits until they are gone.
func (p *Pool) Close() {
	p.mu.Lock()
	p.stop()
	for in := range p.open {
		go in.Close()
	}
	p.mu.Unlock()
	p.work.Wait()
}
