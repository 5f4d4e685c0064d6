// Package hostcall carries one cell's API calls to its [sandbox.Host], in parallel, and
// bounds what a guest can make this process hold meanwhile.
package hostcall

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// The bounds.
const (
	// MaxRequest and MaxAnswer bound one message. An answer is 32 MiB of body and its head.
	MaxRequest = 8 << 20
	MaxAnswer  = 33 << 20
	// MaxCalls and MaxBytes bound the requests whose answers have not been taken.
	MaxCalls = 4096
	MaxBytes = 32 << 20

	maxUnread = 64 << 20
)

// Unread counts the bytes of answers that wait for a guest.
type Unread struct{ bytes atomic.Int64 }

// Hold counts the answer and returns it, or an error in its place if there is no room.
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

// An Answer waits to be taken.
type Answer struct {
	ID           uint64
	message      []byte
	requestBytes int64
}

// Calls are one cell's. Send and Close must be called from one goroutine.
type Calls struct {
	ctx     context.Context
	cancel  context.CancelFunc
	host    sandbox.Host
	answers chan Answer
	running sync.WaitGroup
	// started is closed once the latest call is on its way into the host.
	started      chan struct{}
	count, bytes atomic.Int64
	unread       Unread
}

// New returns calls that last until ctx ends. A nil host refuses them all.
func New(ctx context.Context, host sandbox.Host) *Calls {
	if host == nil {
		host = sandbox.NoHost
	}
	c := &Calls{host: host, answers: make(chan Answer)}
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

// Send starts a call if Check allows it, and keeps message. It does not block.
func (c *Calls) Send(id uint64, message []byte) error {
	if err := c.Check(len(message)); err != nil || c.ctx.Err() != nil {
		return err
	}
	answer := Answer{ID: id, requestBytes: int64(len(message))}
	c.count.Add(1)
	c.bytes.Add(answer.requestBytes)
	previous, started := c.started, make(chan struct{})
	c.started = started
	c.running.Go(func() {
		// The scheduler would start the newest goroutine first.
		if previous != nil {
			<-previous
		}
		close(started)
		answer.message = c.unread.Hold(c.host.Call(c.ctx, message))
		// What a cancelled call answers must not reach the code ahead of its interrupt.
		if c.ctx.Err() == nil {
			select {
			case c.answers <- answer:
			case <-c.ctx.Done():
			}
		}
	})
	return nil
}

// Answers gives them as they come. Each must be passed to Take.
func (c *Calls) Answers() <-chan Answer { return c.answers }

// Take returns an answer's message, and makes room for another call.
func (c *Calls) Take(answer Answer) []byte {
	c.count.Add(-1)
	c.bytes.Add(-answer.requestBytes)
	c.unread.Release(answer.message)
	return answer.message
}

// Done is closed once the calls are cancelled.
func (c *Calls) Done() <-chan struct{} { return c.ctx.Done() }

// Cancel ends the outstanding calls, and makes Send drop later ones.
func (c *Calls) Cancel() { c.cancel() }

// Close cancels, and waits until the host is no longer in use.
func (c *Calls) Close() {
	c.cancel()
	c.running.Wait()
}
