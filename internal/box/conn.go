package box

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// helloTime is how long a new box has to be created and to start its interpreters.
const helloTime = 2 * time.Minute

// A conn is the host's connection to one supervisor. It carries one request at a time.
type conn struct {
	Box
	out *protocol.Writer
	// frames is closed when the stream ends or is malformed, after err is set.
	frames chan *protocol.Message
	err    error
	// closed is closed when this host detaches from the box or destroys it.
	closed chan struct{}
	lastID uint64
	// keptPython is set if the box was restored with the Python that its image had.
	keptPython bool
	// ended is closed just after frames. Waiting on it does not consume a frame.
	ended chan struct{}
}

func newConn(b Box, settings *protocol.Settings) *conn {
	c := &conn{
		Box:    b,
		out:    protocol.NewWriter(b),
		frames: make(chan *protocol.Message),
		closed: make(chan struct{}),
		ended:  make(chan struct{}),
	}
	in := protocol.NewReader(b)
	in.Bound(settings.Limits)
	go c.receive(in)
	return c
}

// dial creates a box, and waits until its interpreters are ready.
func (p *Pool) dial(ctx context.Context) (*conn, error) { return p.create(ctx, false) }

// create is dial. If the box is for the pool, no call is waiting, so there is time to start Node in a box whose
// template lacks it.
func (p *Pool) create(caller context.Context, forPool bool) (_ *conn, err error) {
	defer func() { p.health.note(caller, err) }()
	ctx, cancel := context.WithTimeout(caller, helloTime)
	defer cancel()
	b, err := p.provider.Create(ctx)
	if err != nil {
		return nil, err
	}
	if p.restorer == nil {
		return p.greet(ctx, b, &protocol.Message{Kind: protocol.Hello, Settings: &p.settings})
	}
	return p.greet(ctx, b, &protocol.Message{Kind: protocol.Restored, Copy: true, StartNode: forPool && p.ranNodeLately()})
}

// greet sends a new box its first request, and checks its kernel. If that fails, it destroys the box.
func (p *Pool) greet(ctx context.Context, b Box, request *protocol.Message) (*conn, error) {
	c := newConn(b, &p.settings)
	m, err := c.roundTrip(ctx, request, nil)
	if err != nil {
		defer c.destroy()
		return nil, fmt.Errorf("the box did not start: %w: %q", err, b.ExitStatus(ctx).Stderr)
	}
	// The start-up proof is not enough: a runtime's name can mean another runtime on another node, or
	// after the engine's settings have changed.
	if p.description.Isolation == sandbox.IsolationKernel && !protocol.IsGVisor(m.Detail) {
		c.destroy()
		return nil, errors.New("the new box does not run on gVisor, as the start-up run did")
	}
	c.lastID = max(c.lastID, m.Ticket)
	c.keptPython = m.Kept
	return c, nil
}

// receive passes the stream's frames to c.frames. If another host attaches, the stream counts as ended.
func (c *conn) receive(in *protocol.Reader) {
	defer close(c.ended)
	defer close(c.frames)
	for {
		m, err := in.Read()
		if err == nil && m.Kind == protocol.Evicted {
			err = errProtocol
		}
		if err != nil {
			c.err = err
			return
		}
		select {
		case c.frames <- m:
		case <-c.closed:
			c.err = io.ErrClosedPipe
			return
		}
	}
}

// errProtocol is for any frame that an honest supervisor would not have sent. The box must then be
// destroyed.
var errProtocol = errors.New("the supervisor sent a frame out of turn")

// dead reports whether an idle box has ended, has been taken over, or has sent a frame that nobody
// asked for.
func (c *conn) dead() bool {
	select {
	case <-c.frames:
		return true
	default:
		return false
	}
}

func (c *conn) nextID() uint64 {
	c.lastID++
	return c.lastID
}

// roundTrip sends a request and returns its last frame, which is Done or Refused. It passes each
// earlier frame to progress, and allows none if progress is nil. After an error, which includes the end
// of ctx, the box must be destroyed.
func (c *conn) roundTrip(ctx context.Context, request *protocol.Message, progress func(*protocol.Message) error) (*protocol.Message, error) {
	if request.ID == 0 {
		request.ID = c.nextID()
	}
	// Closing the stream also ends a write to a box that does not read.
	cancelClose := context.AfterFunc(ctx, func() { _ = c.Close() })
	defer cancelClose()
	err := c.out.Write(request)
	for err == nil {
		m, ok := <-c.frames
		switch {
		case !ok:
			err = c.err
		case m.ID != request.ID:
			err = errProtocol
		case m.Kind == protocol.Done || m.Kind == protocol.Refused:
			return m, nil
		case progress == nil:
			err = errProtocol
		default:
			err = progress(m)
		}
	}
	if errors.Is(err, errNoMemory) {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, fmt.Errorf("the supervisor did not answer: %w", ctx.Err())
	}
	if errors.Is(err, errProtocol) {
		return nil, err
	}
	// The cause is left out, because it would show callers the engine's address.
	return nil, errors.New("the stream from the box ended or was damaged")
}

func (c *conn) detach() {
	close(c.closed)
	c.Detach()
}

func (c *conn) destroy() {
	close(c.closed)
	c.Destroy()
}
