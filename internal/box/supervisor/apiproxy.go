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
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file carries guest code's API calls. The code writes requests to a Unix socket, and the
// supervisor forwards them to the host's broker without parsing them.

const (
	// brokerSocket belongs to root and is in a sticky directory, so guest code cannot replace it.
	brokerSocket   = "/tmp/.plimsoll-broker"
	maxConnections = 256
	// minWeight is the least that a request counts for, so that the limit on bytes also limits their
	// number.
	minWeight = hostcall.MaxBytes / 1024
	// fromThread is the ID of a request that Python made from a thread other than its main one.
	fromThread = 0xFFFFFFFF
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
			if p := l.current.Load(); p == nil || !p.accept(&guestConn{UnixConn: conn}) {
				_ = conn.Close()
			}
		}
	}()
	return os.Chmod(brokerSocket, 0o666) //nolint:gosec // It is there for guest code.
}

// open returns the proxy for a new call, which gets all connections from now on.
func (l *brokerListener) open(call uint64, out *protocol.Writer) *apiProxy {
	p := &apiProxy{
		call:     call,
		out:      out,
		room:     semaphore.NewWeighted(hostcall.MaxBytes),
		conns:    map[*guestConn]bool{},
		waiting:  map[uint64]chan<- []byte{},
		deferred: map[uint64]bool{},
		changed:  make(chan struct{}, 1),
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	l.current.Store(p)
	return p
}

// deliver passes on one answer from the host. It never waits for guest code, since an interrupt may be
// next in the stream.
func (l *brokerListener) deliver(m *protocol.Message) {
	p := l.current.Load()
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.call != m.ID {
		return
	}
	if m.Kind == protocol.Answer {
		p.answer(m.Ticket, m.Blob(0))
	} else if p.waiting[m.Ticket] != nil {
		p.deferred[m.Ticket] = true
	}
	if p.onlyDeferred() {
		select {
		case p.changed <- struct{}{}:
		default:
		}
	}
}

// answer gives a request its answer. It needs the lock.
func (p *apiProxy) answer(ticket uint64, message []byte) {
	if answer, ok := p.waiting[ticket]; ok {
		delete(p.waiting, ticket)
		p.unwritten.Add(1)
		answer <- p.unread.Hold(message)
	}
	if p.resumed[ticket] {
		delete(p.resumed, ticket)
		if len(p.resumed) == 0 {
			close(p.allAnswered)
		}
	}
}

// An apiProxy carries one cell's API requests to the host, and the answers back.
type apiProxy struct {
	out    *protocol.Writer
	ctx    context.Context
	cancel context.CancelFunc
	// room limits the bytes in flight. A request holds its share from before it is read until its answer
	// is written, so guest code that floods the socket, or never reads, blocks only itself.
	room   *semaphore.Weighted
	unread hostcall.Unread
	// unwritten counts the answers that are on their way to guest code.
	unwritten atomic.Int32
	// threaded is set if a thread has made a request since the cell began or was resumed.
	threaded atomic.Bool
	// changed is signalled when all the requests that wait have been deferred.
	changed chan struct{}

	// mu guards the fields below.
	mu sync.Mutex
	// call is the Exec in progress. It is zero while the cell is paused, and held then has any new requests.
	call uint64
	held []*protocol.Message
	// deferred has the tickets of the waiting requests that the host will answer only after a pause.
	deferred map[uint64]bool
	// resumed has those tickets of the last pause that have no answer yet. allAnswered is closed when it has none.
	resumed     map[uint64]bool
	allAnswered chan struct{}
	conns       map[*guestConn]bool
	// waiting has the requests that the host has not answered yet, by ticket.
	waiting    map[uint64]chan<- []byte
	lastTicket uint64
}

// accept starts to serve a connection. It returns false if the call is over or has too many.
func (p *apiProxy) accept(conn *guestConn) bool {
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
func (p *apiProxy) serve(conn *guestConn) {
	var answering sync.WaitGroup
	out := protocol.NewSocketWriter(rawIO{conn})
	in := protocol.NewSocketReader(conn, hostcall.MaxRequest)
	for {
		var held int64
		id, message, err := in.Read(func(bytes int64) error {
			weight := max(bytes, minWeight)
			if err := p.waitForRoom(conn, weight); err != nil {
				return err
			}
			held = weight
			return nil
		})
		if err != nil {
			p.room.Release(held)
			break
		}
		if id == fromThread {
			p.threaded.Store(true)
		}
		answer := p.forward(message)
		answering.Go(func() {
			defer p.room.Release(held)
			select {
			case message := <-answer:
				_ = out.Write(id, message)
				p.unread.Release(message)
				p.unwritten.Add(-1)
			case <-p.ctx.Done():
			}
		})
	}
	conn.suspended.Store(true)
	answering.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() == nil {
		delete(p.conns, conn)
		_ = conn.Close()
	}
}

// waitForRoom takes a request's share of the room. The cell may pause meanwhile, since that can be the only way to
// answer the requests that hold the rest.
func (p *apiProxy) waitForRoom(conn *guestConn, bytes int64) error {
	if p.room.TryAcquire(bytes) {
		return nil
	}
	conn.suspended.Store(true)
	defer conn.suspended.Store(false)
	return p.room.Acquire(p.ctx, bytes)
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
	request := &protocol.Message{
		Kind:   protocol.Request,
		ID:     p.call,
		Ticket: p.lastTicket,
		Blobs:  [][]byte{message},
	}
	if p.call == 0 {
		p.held = append(p.held, request)
	} else {
		_ = p.out.Write(request)
	}
	return answer
}

// stop ends the call's use of its grants. The connections stay open, so that code which
// is about to be interrupted does not first see its calls fail.
func (p *apiProxy) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cancel()
	if len(p.waiting) > 0 && p.call != 0 {
		_ = p.out.Write(&protocol.Message{Kind: protocol.Cancel, ID: p.call})
	}
	clear(p.waiting)
	clear(p.deferred)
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

// onlyDeferred reports whether requests wait, and none of them can be answered without a pause. It needs the lock.
func (p *apiProxy) onlyDeferred() bool {
	return len(p.waiting) > 0 && len(p.deferred) == len(p.waiting)
}

// stalledAt returns the ticket of the latest request, if all that wait have been deferred. Otherwise it returns zero.
func (p *apiProxy) stalledAt() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.onlyDeferred() {
		return 0
	}
	return p.lastTicket
}

// pause holds back later requests, unless there has been one since that ticket, or one is on its way. It reports
// whether it did.
func (p *apiProxy) pause(ticket uint64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.onlyDeferred() || p.lastTicket != ticket {
		return false
	}
	for conn := range p.conns {
		if conn.hasBacklog() {
			return false
		}
	}
	p.call = 0
	return true
}

// resume gives the proxy to another Exec, answers what can be, and tells the host to send the rest. The channel is
// closed once every request of the pause has its answer.
func (p *apiProxy) resume(call uint64, replies []sandbox.Reply) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.call = call
	p.threaded.Store(false)
	p.resumed = p.deferred
	p.allAnswered = make(chan struct{})
	p.deferred = map[uint64]bool{}
	for _, reply := range replies {
		p.answer(reply.Ticket, reply.Message)
	}
	_ = p.out.Write(&protocol.Message{Kind: protocol.Resumed, ID: call})
	for _, request := range p.held {
		request.ID = call
		_ = p.out.Write(request)
	}
	p.held = nil
	return p.allAnswered
}
