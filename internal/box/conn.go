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

const helloTime = 2 * time.Minute

// conn is a box that has answered Hello.
type conn struct {
	Box
	out *protocol.Writer
	// frames is closed when the stream ends or is malformed, after err is set.
	frames chan *protocol.Message
	err    error
	closed chan struct{}
	lastID uint64
	// ended is closed after frames, and can be awaited without taking one.
	ended chan struct{}
}

func newConn(b Box, settings *protocol.Settings) *conn {
	c := &conn{Box: b, out: protocol.NewWriter(b), frames: make(chan *protocol.Message), closed: make(chan struct{}), ended: make(chan struct{})}
	in := protocol.NewReader(b)
	in.Bound(settings.Limits)
	go c.receive(in)
	return c
}

func (p *Pool) dial(ctx context.Context) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, helloTime)
	defer cancel()
	b, err := p.provider.Create(ctx)
	if err != nil {
		return nil, err
	}
	c := newConn(b, &p.settings)
	m, err := c.ask(ctx, &protocol.Message{Kind: protocol.Hello, Settings: &p.settings}, nil)
	if err != nil {
		defer c.destroy()
		return nil, fmt.Errorf("the box did not start: %w: %q", err, b.Autopsy(ctx).LastWords)
	}
	// A runtime's name can mean another thing on another node, or after a change of settings.
	if p.description.Isolation == sandbox.IsolationKernel && !protocol.IsGVisor(m.Detail) {
		c.destroy()
		return nil, errors.New("the new box does not run on gVisor, as the start-up run did")
	}
	return c, nil
}

func (c *conn) receive(in *protocol.Reader) {
	defer close(c.ended)
	defer close(c.frames)
	for {
		m, err := in.Read()
		if err == nil && m.Kind == protocol.Evicted {
			err = errOutOfTurn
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

var errOutOfTurn = errors.New("the supervisor sent a frame out of turn")

// dead reports whether the box has ended, has been taken over, or has spoken unasked.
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

// ask returns Done or Refused, and gives each frame before it to progress. After an
// error, which includes ctx ending, the box must be destroyed.
func (c *conn) ask(ctx context.Context, request *protocol.Message, progress func(*protocol.Message) error) (*protocol.Message, error) {
	if request.ID == 0 {
		request.ID = c.nextID()
	}
	defer context.AfterFunc(ctx, func() { _ = c.Close() })() // A box that does not read would block the write.
	err := c.out.Write(request)
	for err == nil {
		switch m, ok := <-c.frames; {
		case !ok:
			err = c.err
		case m.ID != request.ID:
			err = errOutOfTurn
		case m.Kind == protocol.Done || m.Kind == protocol.Refused:
			return m, nil
		case progress == nil:
			err = errOutOfTurn
		default:
			err = progress(m)
		}
	}
	if ctx.Err() != nil {
		return nil, fmt.Errorf("the supervisor did not answer: %w", ctx.Err())
	}
	if errors.Is(err, errOutOfTurn) {
		return nil, err
	}
	return nil, errors.New("the stream from the box ended or was damaged") // The cause would hold the engine's address.
}

func (c *conn) detach() {
	close(c.closed)
	c.Detach()
}

func (c *conn) destroy() {
	close(c.closed)
	c.Destroy()
}
