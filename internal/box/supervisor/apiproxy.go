//go:build linux

package supervisor

import (
	"context"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/hostcall"
)

// This file carries guest code's API calls. The code writes requests to a Unix socket, and the
// supervisor forwards them to the host's broker without parsing them.

const (
	// brokerSocket belongs to root and is in a sticky directory, so guest code cannot replace it.
	brokerSocket   = "/tmp/.plimsoll-broker"
	maxConnections = 64
	// minWeight is the least that a request counts for, so that the limit on bytes also limits their
	// number.
	minWeight = hostcall.MaxBytes / 1024
)

// A brokerListener passes the socket's connections, and the host's answers, to the running call's
// [apiProxy].
type brokerListener struct{ current atomic.Pointer[apiProxy] }

func (l *brokerListener) listen() error {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: brokerSocket})
	if err != nil {
		return err
	}
	go func() {
		for {
			conn, err := listener.AcceptUnix()
			if err != nil {
				time.Sleep(10 * time.Millisecond) // Guest code may have used up the box's descriptors.
				continue
			}
			if p := l.current.Load(); p == nil || !p.accept(conn) {
				_ = conn.Close()
			}
		}
	}()
	return os.Chmod(brokerSocket, 0o666) //nolint:gosec // It is there for guest code.
}

// open returns the proxy for a new call, which gets all connections from now on.
func (l *brokerListener) open(call uint64, out *protocol.Writer) *apiProxy {
	p := &apiProxy{
		call:    call,
		out:     out,
		room:    semaphore.NewWeighted(hostcall.MaxBytes),
		conns:   map[net.Conn]bool{},
		waiting: map[uint64]chan<- []byte{},
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	l.current.Store(p)
	return p
}

// deliver passes on one answer from the host. It never waits for guest code, since an interrupt may be
// next in the stream.
func (l *brokerListener) deliver(m *protocol.Message) {
	p := l.current.Load()
	if p == nil || p.call != m.ID {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if answer, ok := p.waiting[m.Ticket]; ok {
		delete(p.waiting, m.Ticket)
		answer <- p.unread.Hold(m.Blob(0))
	}
}

// An apiProxy carries one call's API requests to the host, and the answers back.
type apiProxy struct {
	call   uint64
	out    *protocol.Writer
	ctx    context.Context
	cancel context.CancelFunc
	// room limits the bytes in flight. A request holds its share from before it is read until its answer
	// is written, so guest code that floods the socket, or never reads, blocks only itself.
	room   *semaphore.Weighted
	unread hostcall.Unread

	// mu guards the fields below.
	mu    sync.Mutex
	conns map[net.Conn]bool
	// waiting has the requests that the host has not answered yet, by ticket.
	waiting    map[uint64]chan<- []byte
	lastTicket uint64
}

// accept starts to serve a connection. It returns false if the call is over or has too many.
func (p *apiProxy) accept(conn *net.UnixConn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil || len(p.conns) >= maxConnections {
		return false
	}
	p.conns[conn] = true
	go p.serve(conn)
	return true
}

// serve reads until the guest stops writing or breaks the format, and answers what it has read.
func (p *apiProxy) serve(conn *net.UnixConn) {
	var answering sync.WaitGroup
	out := protocol.NewSocketWriter(rawIO{conn})
	in := protocol.NewSocketReader(rawIO{conn}, hostcall.MaxRequest)
	for {
		var held int64
		id, message, err := in.Read(func(bytes int64) (err error) {
			if err = p.room.Acquire(p.ctx, max(bytes, minWeight)); err == nil {
				held = max(bytes, minWeight)
			}
			return err
		})
		if err != nil {
			p.room.Release(held)
			break
		}
		answer := p.forward(message)
		answering.Go(func() {
			defer p.room.Release(held)
			select {
			case message := <-answer:
				_ = out.Write(id, message)
				p.unread.Release(message)
			case <-p.ctx.Done():
			}
		})
	}
	answering.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() == nil {
		delete(p.conns, conn)
		_ = conn.Close()
	}
}

// forward sends a request to the host, and returns the channel for its answer, or nil if the call is
// over. It writes while it holds the lock, so that no request can follow the end of its call.
func (p *apiProxy) forward(message []byte) <-chan []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return nil
	}
	answer := make(chan []byte, 1)
	p.lastTicket++
	p.waiting[p.lastTicket] = answer
	_ = p.out.Write(&protocol.Message{
		Kind:   protocol.Request,
		ID:     p.call,
		Ticket: p.lastTicket,
		Blobs:  [][]byte{message},
	})
	return answer
}

// stop ends the call's use of its grants. The connections stay open, so that code which
// is about to be interrupted does not first see its calls fail.
func (p *apiProxy) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cancel()
	if len(p.waiting) > 0 {
		clear(p.waiting)
		_ = p.out.Write(&protocol.Message{Kind: protocol.Cancel, ID: p.call})
	}
}

// close stops the proxy, and closes its connections.
func (p *apiProxy) close() {
	p.stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	for conn := range p.conns {
		_ = conn.Close()
	}
	clear(p.conns)
}
