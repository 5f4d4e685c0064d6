//go:build linux

package supervisor

import (
	"errors"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
)

// session is the state that a box has once it belongs to a session.
type session struct {
	// A host that attaches must give the same token and count of calls.
	token string
	calls uint64
	// lastID is the highest request ID so far. The next host continues from it.
	lastID uint64
	// linger is how long the box waits for another host after its stream ends.
	linger time.Duration
	// awaitingAttach is set from when a new stream arrives until its host has said which box it expects.
	awaitingAttach bool
	restorer       restorer
	upload         upload
	// tree is nil if the work directory's changes are not, or can no longer be, reported.
	tree *tree
	// inspector is nil until a kernel has shown that one is needed.
	inspector *inspector
}

// keep answers a [protocol.Keep], with the guest's rights. The directory's present content counts as
// saved.
func (b *box) keep(dir string, m *protocol.Message) *protocol.Message {
	b.token = m.Token
	b.linger = m.Linger
	b.tree = newTree(dir, b.settings.Limits.DiskBytes)
	b.tree.chunked = m.Chunked
	err := b.restorer.finish(dir)
	if err == nil {
		err = b.tree.learn(b.restorer.chunks)
	}
	b.restorer = restorer{}
	return replyFor(err)
}

// attach answers a [protocol.Attach]. A mismatch ends the box, since the stored session no longer
// describes it.
func (b *box) attach(m *protocol.Message) (*protocol.Message, error) {
	sameBox := m.Token == b.token && m.Calls == b.calls
	sameSettings := m.Settings != nil && *m.Settings == *b.settings
	if b.tree == nil || !sameBox || !sameSettings {
		return nil, errors.New("this is not the box that the host expects")
	}
	b.awaitingAttach = false
	b.linger = m.Linger
	return &protocol.Message{Kind: protocol.Done, Ticket: b.lastID}, nil
}

// reportChanges sends what a call did to the work directory, or says in its reply why it cannot.
func (b *box) reportChanges(call uint64, reply *protocol.Message) error {
	b.calls++
	if b.tree == nil {
		return nil
	}
	// A mount can be full of what a scan does not count, such as space that was reserved for a file.
	if len(b.unsized.overfull()) > 0 {
		reply.Problem = protocol.DiskFull
		b.tree = nil
		return nil
	}
	var pids []int
	for _, in := range b.interpreters {
		if in.cells > 0 {
			pids = append(pids, in.pid)
		}
	}
	if b.tree.watcher.quiet() {
		return nil
	}
	held, err := b.findHeld(pids)
	if !b.tree.watcher.needsScan(b.tree.unobserved(held), err == nil) {
		return nil
	}
	to := &receiver{
		has: b.upload.chunks,
		batch: protocol.Batch{Send: func(blobs [][]byte) error {
			return b.out.Write(&protocol.Message{Kind: protocol.Changes, ID: call, Blobs: blobs})
		}},
		sendChunk: func(data []byte) error {
			return b.out.Write(&protocol.Message{Kind: protocol.Chunk, ID: call, Blobs: [][]byte{data}})
		},
	}
	scanned, err := b.withFiles(func(string) *protocol.Message { return b.tree.mendAndScan(to) })
	if err != nil {
		return err
	}
	reply.Problem = scanned.Problem
	reply.Detail = scanned.Detail
	reply.Mended = scanned.Mended
	if scanned.Kind == protocol.Refused {
		b.tree = nil
	}
	return nil
}

// A limitError is a limit that the work directory has passed.
type limitError struct {
	problem protocol.Problem
	path    string
}

func (e limitError) Error() string { return string(e.problem) }

// replyFor returns Done for a nil error, and otherwise Refused.
func replyFor(err error) *protocol.Message {
	if limit, ok := errors.AsType[limitError](err); ok {
		return refusal(limit.problem, limit.path)
	}
	if err != nil {
		return refusal(protocol.Failed, err.Error())
	}
	return &protocol.Message{Kind: protocol.Done}
}
