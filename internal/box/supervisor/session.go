//go:build linux

package supervisor

import (
	"errors"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
)

// session is what a box has once it is a session's.
type session struct {
	token  string
	calls  uint64
	lastID uint64
	linger time.Duration
	// stranger is set while the host on a new stream has yet to say which box it expects.
	stranger bool
	restorer restorer
	// tree is nil if the work directory's changes are not, or can no longer be, reported.
	tree *tree
	// inspector is nil until a kernel has shown that one is needed.
	inspector *inspector
}

// keep runs as the guest. The directory as it now is counts as saved.
func (b *box) keep(dir string, m *protocol.Message) *protocol.Message {
	b.token, b.linger = m.Token, m.Linger
	b.tree = newTree(dir, b.settings.Limits.DiskBytes)
	err := b.restorer.finish(dir)
	if err == nil {
		err = b.tree.scan(&protocol.Batch{Send: func([][]byte) error { return nil }})
	}
	return outcomeOf(err)
}

func (b *box) attach(m *protocol.Message) (*protocol.Message, error) {
	if b.tree == nil || m.Token != b.token || m.Calls != b.calls || m.Settings == nil || *m.Settings != *b.settings {
		return nil, errors.New("this is not the box that the host expects")
	}
	b.stranger, b.linger = false, m.Linger
	return &protocol.Message{Kind: protocol.Done, Ticket: b.lastID}, nil
}

// reportChanges sends what a call did to the work directory, or says in its reply why it cannot.
func (b *box) reportChanges(call uint64, reply *protocol.Message) error {
	if b.calls++; b.tree == nil {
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
	if !b.tree.watcher.suspect(held, err == nil) {
		return nil
	}
	batch := &protocol.Batch{Send: func(blobs [][]byte) error {
		return b.out.Write(&protocol.Message{Kind: protocol.Changes, ID: call, Blobs: blobs})
	}}
	scanned, err := b.withFiles(func(string) *protocol.Message { return outcomeOf(b.tree.scan(batch)) })
	if err == nil && scanned.Kind == protocol.Refused {
		reply.Problem, reply.Detail, b.tree = scanned.Problem, scanned.Detail, nil
	}
	return err
}

// A limitError is a bound that the work directory has passed.
type limitError struct {
	problem protocol.Problem
	path    string
}

func (e limitError) Error() string { return string(e.problem) }

func outcomeOf(err error) *protocol.Message {
	if limit, ok := errors.AsType[limitError](err); ok {
		return refusal(limit.problem, limit.path)
	} else if err != nil {
		return refusal(protocol.Failed, err.Error())
	}
	return &protocol.Message{Kind: protocol.Done}
}
