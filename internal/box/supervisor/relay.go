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

const (
	// brokerSocket is root's in a sticky directory, so guest code cannot replace it.
	brokerSocket   = "/tmp/.plimsoll-broker"
	maxConnections = 64
	// minWeight is the least that a request counts for, so that the bound on bytes is one on number too.
	minWeight = hostcall.MaxBytes / 1024
)

// A switchboard gives the socket's connections and the host's answers to the running call.
type switchboard struct{ current atomic.Pointer[relay] }

func (s *switchboard) listen() error {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: brokerSocket})
	if err != nil {
		return err
	}
	go func() {
		for {
			conn, err := listener.AcceptUnix()
			if err != nil {
				time.Sleep(10 * time.Millisecond) // Guest code may have used up the box's descriptors.
			} else if r := s.current.Load(); r == nil || !r.adopt(conn) {
				_ = conn.Close()
			}
		}
	}()
	return os.Chmod(brokerSocket, 0o666) //nolint:gosec // It is there for guest code.
}

func (s *switchboard) open(call uint64, out *protocol.Writer) *relay {
	r := &relay{
		call: call, out: out, room: semaphore.NewWeighted(hostcall.MaxBytes),
		conns: map[net.Conn]bool{}, waiting: map[uint64]chan<- []byte{},
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	s.current.Store(r)
	return r
}

// deliver never waits for guest code, since an interrupt may be next in the stream.
func (s *switchboard) deliver(m *protocol.Message) {
	r := s.current.Load()
	if r == nil || r.call != m.ID {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if answer, ok := r.waiting[m.Ticket]; ok {
		delete(r.waiting, m.Ticket)
		answer <- r.unread.Hold(m.Blob(0))
	}
}

// A relay carries one call's API requests to the host, unread, and the answers back.
type relay struct {
	call   uint64
	out    *protocol.Writer
	ctx    context.Context
	cancel context.CancelFunc
	// room is held from before a request is read until its answer is written, so a guest
	// that floods, or does not read, only blocks itself.
	room   *semaphore.Weighted
	unread hostcall.Unread

	mu         sync.Mutex
	conns      map[net.Conn]bool
	waiting    map[uint64]chan<- []byte
	lastTicket uint64
}

func (r *relay) adopt(conn *net.UnixConn) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil || len(r.conns) >= maxConnections {
		return false
	}
	r.conns[conn] = true
	go r.serve(conn)
	return true
}

// serve reads until the guest stops writing or breaks the format, and answers what it has read.
func (r *relay) serve(conn *net.UnixConn) {
	var answering sync.WaitGroup
	out := protocol.NewSocketWriter(raw{conn})
	for in := protocol.NewSocketReader(raw{conn}, hostcall.MaxRequest); ; {
		var held int64
		id, message, err := in.Read(func(bytes int64) (err error) {
			if err = r.room.Acquire(r.ctx, max(bytes, minWeight)); err == nil {
				held = max(bytes, minWeight)
			}
			return err
		})
		if err != nil {
			r.room.Release(held)
			break
		}
		answer := r.forward(message)
		answering.Go(func() {
			defer r.room.Release(held)
			select {
			case message := <-answer:
				_ = out.Write(id, message)
				r.unread.Release(message)
			case <-r.ctx.Done():
			}
		})
	}
	answering.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() == nil {
		delete(r.conns, conn)
		_ = conn.Close()
	}
}

// forward writes under the lock, so that no request follows the end of its call.
func (r *relay) forward(message []byte) <-chan []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return nil
	}
	answer := make(chan []byte, 1)
	r.lastTicket++
	r.waiting[r.lastTicket] = answer
	_ = r.out.Write(&protocol.Message{Kind: protocol.Request, ID: r.call, Ticket: r.lastTicket, Blobs: [][]byte{message}})
	return answer
}

// stop ends the call's use of its grants. The connections stay open, so that code which
// is about to be interrupted does not first see its calls fail.
func (r *relay) stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cancel()
	if len(r.waiting) > 0 {
		clear(r.waiting)
		_ = r.out.Write(&protocol.Message{Kind: protocol.Cancel, ID: r.call})
	}
}

func (r *relay) close() {
	r.stop()
	r.mu.Lock()
	defer r.mu.Unlock()
	for conn := range r.conns {
		_ = conn.Close()
	}
	clear(r.conns)
}
