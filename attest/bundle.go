package attest

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// batchBytes bounds what AddSession holds before it writes.
const batchBytes = 64 << 20

// A Bundle is a file of signed calls, open for adding. It is safe for concurrent use.
//
// Each addition writes a new file and renames it into place, so a crash leaves the old bundle or
// the new. That takes time in proportion to the bundle: start another now and then.
type Bundle struct {
	path string
	key  ed25519.PrivateKey
	lock *flock.Flock

	mu sync.Mutex
	// ledger is nil if the file has to be read again. It covers the file up to sealAt, and pending.
	ledger  *ledger
	sealAt  int64
	pending []byte
	// seen is the file that ledger is of, or nil if there was none.
	seen fs.FileInfo
}

// Open opens the bundle at path, which must verify under this key if it exists. It waits, until
// ctx ends, for any other process that has it open. The lock is a file beside it.
func Open(ctx context.Context, path string, key ed25519.PrivateKey) (*Bundle, error) {
	if len(key) != ed25519.PrivateKeySize {
		return nil, errors.New("attest: the key is not an Ed25519 key")
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	b := &Bundle{path: path, key: key, lock: flock.New(path + ".lock")}
	if _, err := b.lock.TryLockContext(ctx, 20*time.Millisecond); ctx.Err() != nil && err != nil {
		return nil, fmt.Errorf("another process has %s open: %w", path, err)
	} else if err != nil {
		return nil, err
	}
	if err := b.load(); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// Close lets another process open the bundle. All that was added is on the disk already.
func (b *Bundle) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lock.Close()
}

func (b *Bundle) load() error {
	file, err := os.Open(b.path)
	if errors.Is(err, fs.ErrNotExist) {
		b.ledger, b.sealAt, b.seen = newLedger(), 0, nil
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if b.seen, err = file.Stat(); err == nil {
		b.ledger, b.sealAt, err = scan(file, b.key.Public().(ed25519.PublicKey), func(Call) {})
	}
	return err
}

// replaced reports whether something that takes no lock, such as a restore, has changed the file.
func (b *Bundle) replaced() bool {
	now, err := os.Stat(b.path)
	if err != nil || b.seen == nil {
		return err == nil || b.seen != nil
	}
	return !os.SameFile(now, b.seen) || now.Size() != b.seen.Size() || !now.ModTime().Equal(b.seen.ModTime())
}

// Add checks calls and signs them, all or none. One that the bundle has is passed over. A
// session's calls must come in order from its first.
func (b *Bundle) Add(calls ...Call) error {
	return b.change(func() (err error) {
		for i := 0; i < len(calls) && err == nil; i++ {
			err = b.stage(&calls[i])
		}
		return err
	})
}

// A Session is one on a daemon or in this process.
type Session interface {
	CallAt(ctx context.Context, sequence uint64) (sandbox.Request, sandbox.Result, error)
}

// AddSession adds the calls of a session that the bundle lacks, up to and with the one of last.
func (b *Bundle) AddSession(ctx context.Context, session Session, last sandbox.Record) error {
	return b.change(func() error { return b.stageSession(ctx, session, last.SessionSHA256, last.Sequence, &last) })
}

// OnCall is for [client.Config.OnCall]. It first fetches the calls of the same session that
// the bundle lacks, as when the session was rejoined or another worker has called.
func (b *Bundle) OnCall(ctx context.Context, call client.Call) error {
	return b.change(func() error {
		if rec := call.Result.Record; call.Session != nil {
			if err := b.stageSession(ctx, call.Session, rec.SessionSHA256, rec.Sequence-1, nil); err != nil {
				return err
			}
		}
		return b.stage(&Call{call.Request, call.Result})
	})
}

func (b *Bundle) stageSession(ctx context.Context, session Session, name string, upTo uint64, last *sandbox.Record) (err error) {
	for sequence := b.ledger.chains[name].Sequence + 1; sequence <= upTo && err == nil; sequence++ {
		var call Call
		if call.Request, call.Result, err = session.CallAt(ctx, sequence); err != nil {
			return fmt.Errorf("fetching call %d of the session: %w", sequence, err)
		}
		if err = b.stage(&call); err == nil && len(b.pending) > batchBytes {
			err = b.write()
		}
	}
	if err == nil && last != nil && !b.ledger.records[last.SHA256] {
		err = fmt.Errorf("call %d of the session is not the one that was checked", upTo)
	}
	return err
}

func (b *Bundle) change(stage func() error) (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.lock.Locked() {
		return errors.New("the bundle is closed")
	}
	if b.ledger == nil || b.replaced() {
		err = b.load()
	}
	if err == nil {
		err = stage()
	}
	if err == nil {
		err = b.write()
	}
	if len(b.pending) > 0 {
		b.ledger, b.pending = nil, nil
	}
	return err
}

// stage checks the call as a reader will see it, so that nothing is signed that would not verify.
func (b *Bundle) stage(call *Call) error {
	l := b.ledger
	if l.records[call.Result.Record.SHA256] {
		return nil
	}
	payload, err := encodeCall(call, l.calls+1, l.previous)
	var s statement
	var read Call
	if err == nil {
		s, err = decodeStatement(payload)
	}
	if err == nil {
		read, err = s.call()
	}
	if err == nil {
		err = l.add(&read, payload)
	}
	if err != nil {
		return fmt.Errorf("the call %.128q was not signed: %w", call.Result.RequestID, err)
	}
	b.pending = append(b.pending, wrap(payload, b.key)...)
	return nil
}

func (b *Bundle) write() error {
	if len(b.pending) == 0 {
		return nil
	}
	name := b.path + ".new"
	_ = os.Remove(name) // A crash may have left one.
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(name)
	if err = b.copyCalls(file); err == nil {
		_, err = file.Write(append(b.pending, wrap(encodeSeal(b.ledger.last, b.ledger.calls, b.ledger.previous), b.key)...))
	}
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(name, b.path)
	}
	if err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(b.path)); err == nil {
		_ = dir.Sync() // Not every system can.
		_ = dir.Close()
	}
	b.seen, _ = os.Stat(b.path) // Without it, the file is read again.
	b.sealAt, b.pending = b.sealAt+int64(len(b.pending)), nil
	return nil
}

func (b *Bundle) copyCalls(to *os.File) error {
	if b.sealAt == 0 {
		return nil
	}
	old, err := os.Open(b.path)
	if err != nil {
		return err
	}
	defer old.Close()
	if info, err := old.Stat(); err == nil {
		_ = to.Chmod(info.Mode().Perm()) // Otherwise it stays private.
	}
	_, err = io.CopyN(to, old, b.sealAt)
	return err
}
