// Package hostcall carries one cell's API calls to its [sandbox.Host], in parallel, and
// bounds what a guest can make this process hold meanwhile.
package hostcall

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// The limits on what one cell can make this process hold.
const (
	// MaxRequest and MaxAnswer bound the bytes of one message. MaxAnswer allows for a body of 32 MiB and
	// its header.
	MaxRequest = 8 << 20
	MaxAnswer  = 33 << 20
	// MaxCalls and MaxBytes bound the requests whose answers have not been taken.
	MaxCalls = 4096
	MaxBytes = 32 << 20

	// maxUnread bounds the bytes of the answers that the guest has not taken yet.
	maxUnread = 64 << 20
	// callBytes is the memory that a call takes apart from its messages: a goroutine and a connection.
	callBytes = 32 << 10
)

// Unread counts the bytes of the answers that wait for a guest to take them. The zero value is ready
// to use, and is safe for concurrent use.
type Unread struct{ bytes atomic.Int64 }

// Hold counts the answer and returns it. If there is no room, it counts and returns an error message
// instead. Whatever it returns must later be passed to [Unread.Release].
func (u *Unread) Hold(answer []byte) []byte {
	if u.bytes.Add(int64(len(answer))) <= maxUnread && len(answer) <= MaxAnswer {
		return answer
	}
	u.Release(answer)
	answer = []byte(`{"error":{"code":"budget","message":"the call was made, but its answer was dropped: ` +
		`the answers that the code has not read yet are too large"}}` + "\n")
	u.bytes.Add(int64(len(answer)))
	return answer
}

// Release takes what Hold returned off the count.
func (u *Unread) Release(answer []byte) { u.bytes.Add(-int64(len(answer))) }

// An Answer is the host's reply to the call with that ID. [Calls.Take] gives its message.
type Answer struct {
	ID      uint64
	message []byte
	// waiting is set, in place of message, if the call waits for the application.
	waiting      *waitingCall
	requestBytes int64
	// ticket holds the call's memory until its answer is taken.
	ticket *admit.Ticket
}

// Calls are the outstanding API calls of one cell. Send and Close must be called from one goroutine.
type Calls struct {
	ctx     context.Context
	cancel  context.CancelFunc
	host    sandbox.Host
	answers chan Answer
	running sync.WaitGroup
	// started is closed once the latest call is about to enter the host. The next call waits for it.
	started chan struct{}
	// sent counts the calls so far.
	sent int64
	// count and bytes measure the requests whose answers have not been taken.
	count, bytes atomic.Int64
	unread       Unread

	// pausing is nil unless the cell may pause.
	pausing *pausing
}

// New returns an empty set of calls, which are cancelled when ctx ends. A nil host refuses every call, and
// with a nil pausing no call can wait for the application.
func New(ctx context.Context, host sandbox.Host, pausing *sandbox.Pausing) *Calls {
	if host == nil {
		host = sandbox.NoHost
	}
	c := &Calls{host: host, answers: make(chan Answer), pausing: newPausing(pausing)}
	c.ctx, c.cancel = context.WithCancel(ctx)
	return c
}

// Check returns an error if there is no room for a request of that size.
func (c *Calls) Check(bytes int) error {
	switch {
	case bytes > MaxRequest:
		return fmt.Errorf("a request may have at most %d bytes, not %d", MaxRequest, bytes)
	case c.count.Load() >= MaxCalls:
		return fmt.Errorf("at most %d API calls may be outstanding: await some first", MaxCalls)
	case c.bytes.Load()+int64(bytes) > MaxBytes:
		return fmt.Errorf("outstanding API calls may have at most %d bytes: await some first", MaxBytes)
	}
	return nil
}

// Send starts a call, if [Calls.Check] allows it, and blocks only if the daemon is short of memory.
// The caller must not change message afterwards. Once the calls are cancelled, Send drops the call and returns nil.
func (c *Calls) Send(id uint64, message []byte) error {
	if err := c.Check(len(message)); err != nil || c.ctx.Err() != nil {
		return err
	}
	c.start(id, message, false)
	return nil
}

// SendApproved starts the approved calls among the replies to a pause.
func (c *Calls) SendApproved(replies []sandbox.Reply) {
	for _, reply := range replies {
		if reply.Approved && c.ctx.Err() == nil {
			c.start(reply.Ticket, reply.Message, true)
		}
	}
}

func (c *Calls) start(id uint64, message []byte, approved bool) {
	// The code's own ticket does the waiting, so that the code holds no processor meanwhile.
	ticket := admit.TicketOf(c.ctx)
	ctx, branch := ticket.Branch(c.ctx)
	answer := Answer{ID: id, requestBytes: int64(len(message)), ticket: branch}
	bytes := callBytes + 2*answer.requestBytes
	var noRoom error
	if !admit.TryReserve(ctx, bytes) {
		noRoom = ticket.Idle(ctx, func() error { return admit.Reserve(ctx, bytes, admit.DuringCode) })
	}
	c.sent++
	position := c.sent
	ctx = apicall.WithPosition(ctx, position)
	if approved {
		ctx = apicall.WithApproval(ctx)
	}
	c.count.Add(1)
	c.bytes.Add(answer.requestBytes)
	previous := c.started
	started := make(chan struct{})
	c.started = started
	c.running.Go(func() {
		// Calls should reach the host in the order in which they were sent, but Go's scheduler runs the newest
		// goroutine first.
		if previous != nil {
			<-previous
		}
		close(started)
		reply := errNoRoom
		if noRoom == nil {
			reply, answer.waiting = c.call(ctx, message)
		}
		if answer.waiting != nil {
			answer.waiting.Ticket = id
			answer.waiting.position = position
		}
		answer.message = c.unread.Hold(reply)
		// The answer to a cancelled call is dropped. Otherwise guest code could catch it as an error, and
		// carry on before its interrupt arrived.
		if c.ctx.Err() == nil {
			select {
			case c.answers <- answer:
				return
			case <-c.ctx.Done():
			}
		}
		branch.End()
	})
}

var errNoRoom = []byte(`{"error":{"code":"budget","message":"the call was not sent: the host has no memory for it"}}` + "\n")

// Answers returns the channel on which answers arrive, in any order. Each must be passed to
// [Calls.Take].
func (c *Calls) Answers() <-chan Answer { return c.answers }

// Take returns an answer's message, and makes room for another call. It returns nil for a call that waits for
// the application, which keeps its room.
func (c *Calls) Take(answer Answer) []byte {
	if answer.waiting != nil {
		c.pausing.add(answer)
		return nil
	}
	c.count.Add(-1)
	c.bytes.Add(-answer.requestBytes)
	c.unread.Release(answer.message)
	answer.ticket.End()
	return answer.message
}

// Outstanding counts the calls whose answers have not been taken.
func (c *Calls) Outstanding() int64 { return c.count.Load() }

// Done is closed once the calls are cancelled.
func (c *Calls) Done() <-chan struct{} { return c.ctx.Done() }

// Cancel ends the outstanding calls, and makes Send drop later ones.
func (c *Calls) Cancel() { c.cancel() }

// Close cancels the calls, and waits until none of them is using the host.
func (c *Calls) Close() {
	c.cancel()
	c.running.Wait()
	c.pausing.release()
}
