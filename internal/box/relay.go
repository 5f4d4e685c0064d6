package box

import (
	"context"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/hostcall"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A relay answers one call's API requests.
type relay struct {
	*hostcall.Calls
	out     *protocol.Writer
	call    uint64
	writing bool
}

func newRelay(ctx context.Context, host sandbox.Host, out *protocol.Writer, call uint64) *relay {
	return &relay{Calls: hostcall.New(ctx, host), out: out, call: call}
}

// request fails only for a supervisor that has passed the bounds that it keeps.
func (r *relay) request(m *protocol.Message) error {
	if r.Send(m.Ticket, m.Blob(0)) != nil {
		return errOutOfTurn
	}
	if !r.writing {
		r.writing = true
		go r.write()
	}
	return nil
}

// write may still be in an answer when the call ends. The supervisor drops that by its ID.
func (r *relay) write() {
	for {
		select {
		case answer := <-r.Answers():
			// If this fails, so does the next read.
			_ = r.out.Write(&protocol.Message{Kind: protocol.Answer, ID: r.call, Ticket: answer.ID, Blobs: [][]byte{r.Take(answer)}})
		case <-r.Done():
			return
		}
	}
}
