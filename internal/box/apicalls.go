package box

import (
	"context"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/hostcall"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// An apiCalls passes one call's API requests to the broker, and writes the answers back to the box.
type apiCalls struct {
	*hostcall.Calls
	out  *protocol.Writer
	call uint64
	// writing is set once the goroutine that writes answers has started. Most calls never need it.
	writing bool
}

func newAPICalls(ctx context.Context, call sandbox.Call, out *protocol.Writer, id uint64) *apiCalls {
	return &apiCalls{Calls: hostcall.New(ctx, call.Host, call.Pausing), out: out, call: id}
}

// request starts one API call. An honest supervisor keeps within the broker's bounds, so passing them
// is a protocol error.
func (a *apiCalls) request(m *protocol.Message) error {
	if a.Send(m.Ticket, m.Blob(0)) != nil {
		return errProtocol
	}
	a.startWriting()
	return nil
}

// resume sends the calls that have been approved.
func (a *apiCalls) resume(replies []sandbox.Reply) {
	a.SendApproved(replies)
	a.startWriting()
}

func (a *apiCalls) startWriting() {
	if !a.writing {
		a.writing = true
		go a.write()
	}
}

// write sends answers until the call ends. It may be in the middle of one at that moment, which the
// supervisor then drops, because it has the ID of a call that is over.
func (a *apiCalls) write() {
	for {
		select {
		case answer := <-a.Answers():
			m := &protocol.Message{Kind: protocol.Deferred, ID: a.call, Ticket: answer.ID}
			if message := a.Take(answer); message != nil {
				m.Kind = protocol.Answer
				m.Blobs = [][]byte{message}
			}
			_ = a.out.Write(m) // If this fails, so does the next read.
		case <-a.Done():
			return
		}
	}
}
