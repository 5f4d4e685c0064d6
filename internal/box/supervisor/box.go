//go:build linux

package supervisor

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/cell"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Stopping and waking a process's threads takes longer than a short cell, so the
// interpreter is frozen only when no next cell has come for this long.
const freezeAfter = 25 * time.Millisecond

type box struct {
	settings       *protocol.Settings
	ownKernel      bool
	out            *protocol.Writer
	guest          *user
	judge          identity
	stdout, stderr *pipe
	preparer       cell.Preparer
	switchboard    switchboard

	mu      sync.Mutex // Keeps the freezer out of a request.
	freezer *time.Timer
	sweeper sweeper
	// interpreters has Node under false and Python under true.
	interpreters map[bool]*interpreter
	cells        int
	oomKills     *oomCounter
	unsized      unsizedMounts
	session
	// running is set from when an Exec has arrived until just before it is answered.
	running atomic.Bool
}

func newBox(settings *protocol.Settings, out *protocol.Writer) (_ *box, err error) {
	b := &box{settings: settings, out: out, interpreters: map[bool]*interpreter{}, oomKills: newOOMCounter()}
	// Only the host's kernel has that counter. A runtime that is not what it is named must get
	// as far as the start-up run, which then says so.
	b.ownKernel = settings.OwnKernel && b.oomKills.file == nil
	guest, judge := identities(settings.OwnUsers)
	b.judge, b.sweeper.judgeUID = judge, judge.uid
	if settings.OwnUsers {
		if err := claimMounts(guest); err != nil {
			return nil, err
		}
	}
	if err := confine(b.ownKernel || settings.OwnUsers, settings.Processes); err != nil {
		return nil, err
	}
	if b.unsized, err = boundUnsizedMounts(settings.Limits.DiskBytes); err != nil {
		return nil, err
	}
	if b.guest, err = newUser(guest, workDir, settings.Threads); err != nil {
		return nil, err
	}
	var errs [4]error
	b.stdout, errs[0] = newPipe(protocol.Stdout, out, b.guest)
	b.stderr, errs[1] = newPipe(protocol.Stderr, out, b.guest)
	b.sweeper.proc, errs[2] = os.Open("/proc")
	errs[3] = b.switchboard.listen()
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	for _, python := range []bool{false, true} {
		if b.interpreters[python], err = b.startInterpreter(python); err != nil {
			return nil, err
		}
	}
	// This starts the parser's process, and warms both parsers.
	for _, typed := range []bool{false, true} {
		if _, err := b.preparer.Prepare(context.Background(), "const n = 1; n", typed); err != nil {
			return nil, err
		}
	}
	for _, in := range b.interpreters {
		if err := in.awaitReady(); err != nil {
			return nil, err
		}
	}
	b.freezer = time.AfterFunc(time.Hour, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.freeze() != nil {
			os.Exit(1)
		}
	})
	b.freezer.Stop()
	return b, nil
}

// answer returns an error only if the box can no longer be used.
func (b *box) answer(r request) (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer r.interrupt()
	b.freezer.Stop()
	defer b.freezer.Reset(freezeAfter)

	var reply *protocol.Message
	if b.stranger != (r.Kind == protocol.Attach) {
		return errors.New("a request out of turn")
	}
	b.lastID = max(b.lastID, r.ID)
	switch r.Kind {
	case protocol.Exec:
		reply, err = b.exec(r)
		if err == nil && reply.Kind == protocol.Done {
			err = b.reportChanges(r.ID, reply)
		}
	case protocol.Restore:
		reply, err = b.withFiles(func(dir string) *protocol.Message { return b.restorer.add(dir, r.Blobs) })
	case protocol.Keep:
		reply, err = b.withFiles(func(dir string) *protocol.Message { return b.keep(dir, r.Message) })
	case protocol.Attach:
		reply, err = b.attach(r.Message)
	case protocol.Simulators:
		reply = b.listSimulators()
	case protocol.List:
		reply, err = b.withFiles(listFiles)
	case protocol.Read:
		reply, err = b.withFiles(func(dir string) *protocol.Message {
			return readFile(dir, string(r.Blob(0)), b.settings.Limits.FileBytes)
		})
	default:
		err = errors.New("an unknown request")
	}
	if err != nil {
		return err
	}
	reply.ID = r.ID
	b.running.Store(false)
	_ = b.out.Write(reply) // If the stream has ended, its reader sees that.
	return nil
}

// withFiles works on the guest's directory as the guest, while none of its code runs.
func (b *box) withFiles(work func(dir string) *protocol.Message) (reply *protocol.Message, err error) {
	if err = b.freeze(); err == nil {
		b.guest.do(func() { reply = work(b.guest.dir) })
	}
	return reply, err
}

// freeze leaves nothing of the guest's running.
func (b *box) freeze() error {
	for _, in := range b.interpreters {
		in.stopped = false // Guest code may have woken it.
		in.freeze()
	}
	return b.sweep()
}

// sweep ends every guest process but the interpreters. It may leave those frozen.
func (b *box) sweep() error {
	var keep []int
	for _, in := range b.interpreters {
		if in.alive() {
			keep = append(keep, in.pid)
		}
	}
	if b.inspector != nil {
		keep = append(keep, b.inspector.cmd.Process.Pid)
	}
	stopped, err := b.sweeper.sweep(keep)
	for _, in := range b.interpreters {
		in.stopped = in.stopped || stopped
	}
	return err
}

// reap has the interpreters collect their killed children, which no one else can, and which
// count against the limit on processes. Each does so in any cell.
func (b *box) reap() {
	const tolerable, jobID = 8, 0
	if b.sweeper.zombies <= tolerable {
		return
	}
	for python, in := range b.interpreters {
		if in.cells == 0 {
			continue
		}
		in.send(job{ID: jobID, Filename: "reap", Source: map[bool]string{false: "(async () => {})"}[python]})
		in.thaw()
		select {
		case <-in.reports:
		case <-time.After(interruptGrace):
		}
	}
}

// bury forgets the dead interpreters, and reports whether one of them had variables.
func (b *box) bury() (lost bool) {
	for python, in := range b.interpreters {
		if !in.alive() {
			in.close()
			delete(b.interpreters, python)
			lost = lost || in.cells > 0
		}
	}
	return lost
}

// interpreter returns a live one for the language.
func (b *box) interpreter(language sandbox.Language) (in *interpreter, err error) {
	python := language == sandbox.LanguagePython
	if other := b.interpreters[!python]; other != nil && other.cells > 0 {
		other.freeze()
	}
	if in = b.interpreters[python]; in != nil {
		return in, nil
	}
	if in, err = b.startInterpreter(python); err == nil {
		err = in.awaitReady()
	}
	if err != nil {
		return nil, err
	}
	b.interpreters[python] = in
	return in, nil
}
