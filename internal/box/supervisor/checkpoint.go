//go:build linux

package supervisor

import (
	"context"
	"errors"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
)

// This file has what a box does before the host checkpoints it, and after the host has restored it.

// reseedTime is how long Python has to seed its generators. It must find them among all its objects.
const reseedTime = 20 * time.Second

// The keys of [box.interpreters].
const (
	nodeKey   = false
	pythonKey = true
)

// preload answers a [protocol.Preload]. Every copy of a template would have to replace Node, and would pay to
// restore the parser's process, so both are left out.
func (b *box) preload() (*protocol.Message, error) {
	b.dropInterpreter(nodeKey)
	b.preparer.StopIdle()
	if !b.interpreters[pythonKey].doChore("preload", startTime) {
		return nil, errors.New("Python could not import the libraries of a template") //nolint:staticcheck // Python is a name.
	}
	return &protocol.Message{Kind: protocol.Done}, nil
}

// quiesce answers a [protocol.Quiesce]. It ends the processes that hold no variables, since they would only
// make the checkpoint larger.
func (b *box) quiesce() (*protocol.Message, error) {
	b.dropDeadInterpreters()
	if node := b.interpreters[nodeKey]; node != nil && node.cells == 0 {
		b.dropInterpreter(nodeKey)
	}
	b.preparer.StopIdle()
	if err := b.freeze(); err != nil {
		return nil, err
	}
	_, used := memory()
	python := b.interpreters[pythonKey]
	copyable := python != nil && python.cells > 0 && b.interpreters[nodeKey] == nil && b.paused == nil
	return &protocol.Message{Kind: protocol.Done, Size: used, Copyable: copyable}, nil
}

// restored answers a [protocol.Restored].
func (b *box) restored(m *protocol.Message) (*protocol.Message, error) {
	b.token = m.Token
	b.linger = m.Linger
	b.calls = 0
	kept := true
	if m.Copy {
		b.dropInterpreter(nodeKey)
		if b.paused != nil {
			// An interpreter in the middle of a cell cannot be seeded.
			b.paused.in.close()
			if err := b.endPausedCell(); err != nil {
				return nil, err
			}
			b.dropDeadInterpreters()
		}
		// No call is open, so anything that a thread of an earlier cell prints or asks meanwhile is dropped.
		if python := b.interpreters[pythonKey]; python != nil && !python.doChore("reseed", reseedTime) {
			b.dropInterpreter(pythonKey)
			kept = false
		}
	}
	if m.StartNode && b.interpreters[nodeKey] == nil {
		if _, err := b.newInterpreter(nodeKey); err != nil {
			return nil, err
		}
		if _, err := b.preparer.Prepare(context.Background(), "const n = 1; n", true); err != nil {
			return nil, err
		}
	}
	return &protocol.Message{Kind: protocol.Done, Detail: describeKernel(), Ticket: b.lastID, Kept: kept}, nil
}

func (b *box) dropInterpreter(key bool) {
	if in := b.interpreters[key]; in != nil {
		in.close()
		delete(b.interpreters, key)
	}
}

// doChore has Python's driver do a job of its own, which is not a cell. It reports whether that succeeded in time.
func (in *interpreter) doChore(name string, limit time.Duration) bool {
	in.send(job{Chore: name})
	in.thaw()
	deadline := time.After(limit)
	for {
		select {
		case r, ok := <-in.reports:
			if !ok || r.Type == "chore" {
				return ok && r.Error == nil
			}
		case <-deadline:
			return false
		}
	}
}
