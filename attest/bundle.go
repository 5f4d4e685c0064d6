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

// batchBytes bounds how much of a long session is held in memory before it is written.
const batchBytes = 64 << 20

// A Bundle is a file of signed calls, open for adding. It is safe for concurrent use. The file has a line for
// each call, and then a seal: a signed line that names the last call, so that the end cannot be cut off
// unnoticed.
//
// Each addition writes a new file and renames it into place, so a crash leaves the old bundle or the new. That
// takes time in proportion to the bundle: start another now and then.
type Bundle struct {
	path string
	key  ed25519.PrivateKey
	lock *flock.Flock

	mu sync.Mutex
	// ledger covers the calls in the file and those in pending. It is nil if the file has to be read again.
	ledger *ledger
	// sealAt is the offset of the file's seal, and so the length of its calls.
	sealAt int64
	// pending has the lines that are signed but not yet written.
	pending []byte
	// seen is the metadata of the file that ledger describes, or nil if there was no file.
	seen fs.FileInfo
}

// Open opens the bundle at path. If the file exists, it must verify under this key, and otherwise the first
// addition makes it. Only one process can have a bundle open: Open waits for any other until ctx ends. The
// lock is the file path+".lock".
func Open(ctx context.Context, path string, key ed25519.PrivateKey) (*Bundle, error) {
	if len(key) != ed25519.PrivateKeySize {
		return nil, errors.New("attest: the key is not an Ed25519 key")
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	b := &Bundle{path: path, key: key, lock: flock.New(path + ".lock")}
	if _, err := b.lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		if ctx.Err() != nil {
			return nil, fmt.Errorf("another process has %s open: %w", path, err)
		}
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

// load verifies the whole file, and rebuilds the ledger from it.
func (b *Bundle) load() error {
	file, err := os.Open(b.path)
	if errors.Is(err, fs.ErrNotExist) {
		b.ledger = newLedger()
		b.sealAt = 0
		b.seen = nil
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	b.seen, err = file.Stat()
	if err != nil {
		return err
	}
	b.ledger, b.sealAt, err = scan(file, b.key.Public().(ed25519.PublicKey), func(Call) {})
	return err
}

// replaced reports whether something that takes no lock, such as a restore, has changed the file.
func (b *Bundle) replaced() bool {
	now, err := os.Stat(b.path)
	if err != nil || b.seen == nil {
		// It is unchanged only if there was no file, and there still is none.
		return err == nil || b.seen != nil
	}
	return !os.SameFile(now, b.seen) || now.Size() != b.seen.Size() || !now.ModTime().Equal(b.seen.ModTime())
}

// Add checks the calls' receipts and signs them: all of them, or on an error none. A call that the bundle
// already has is skipped. A session's calls must be added in order, from its first.
func (b *Bundle) Add(calls ...Call) error {
	return b.change(func() error {
		for i := range calls {
			if err := b.stage(&calls[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// A Session gives a session's past calls. Both [client.Session] and the session of an embedded manager are
// one.
type Session interface {
	CallAt(ctx context.Context, sequence uint64) (sandbox.Request, sandbox.Result, error)
}

// AddSession adds the calls of a session that the bundle lacks, up to and including the call whose record is
// last. It fails if the session gives another record in that place. A long session is written in batches, so
// some of its calls may stay in the bundle after an error.
func (b *Bundle) AddSession(ctx context.Context, session Session, last sandbox.Record) error {
	return b.change(func() error { return b.stageSession(ctx, session, last.SessionSHA256, last.Sequence, &last) })
}

// OnCall signs a client's call: set [client.Config.OnCall] to it. It first fetches any earlier calls of the
// same session that the bundle lacks, as when the session was rejoined or another worker has used it.
func (b *Bundle) OnCall(ctx context.Context, call client.Call) error {
	return b.change(func() error {
		if call.Session != nil {
			rec := call.Result.Record
			if err := b.stageSession(ctx, call.Session, rec.SessionSHA256, rec.Sequence-1, nil); err != nil {
				return err
			}
		}
		return b.stage(&Call{Request: call.Request, Result: call.Result})
	})
}

// stageSession stages the session's calls from the first that the bundle lacks, up to and including
// upTo. If last is not nil, the bundle must then have that record.
func (b *Bundle) stageSession(ctx context.Context, session Session, sessionSHA256 string, upTo uint64, last *sandbox.Record) error {
	for sequence := b.ledger.chains[sessionSHA256].Sequence + 1; sequence <= upTo; sequence++ {
		req, res, err := session.CallAt(ctx, sequence)
		if err != nil {
			return fmt.Errorf("fetching call %d of the session: %w", sequence, err)
		}
		if err := b.stage(&Call{Request: req, Result: res}); err != nil {
			return err
		}
		if len(b.pending) > batchBytes {
			if err := b.write(); err != nil {
				return err
			}
		}
	}
	if last != nil && !b.ledger.records[last.SHA256] {
		return fmt.Errorf("call %d of the session is not the one that was checked", upTo)
	}
	return nil
}

// change makes one addition under the lock: it lets stage sign calls, and then writes them.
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
		// The ledger has calls that were never written, so it must be rebuilt from the file.
		b.ledger = nil
		b.pending = nil
	}
	return err
}

// stage signs a call into pending, unless the bundle has it. It encodes the call and checks what decoding
// gives back, so that nothing is signed that a reader could not verify.
func (b *Bundle) stage(call *Call) error {
	l := b.ledger
	if l.records[call.Result.Record.SHA256] {
		return nil
	}
	payload, err := encodeCall(call, l.calls+1, l.previous)
	var s statement
	var decoded Call
	if err == nil {
		s, err = decodeStatement(payload)
	}
	if err == nil {
		decoded, err = s.call()
	}
	if err == nil {
		err = l.add(&decoded, payload)
	}
	if err != nil {
		return fmt.Errorf("the call %.128q was not signed: %w", call.Result.RequestID, err)
	}
	b.pending = append(b.pending, signLine(payload, b.key)...)
	return nil
}

// write replaces the file by one with its old calls, the pending calls and a new seal.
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
		seal := encodeSeal(b.ledger.last, b.ledger.calls, b.ledger.previous)
		_, err = file.Write(append(b.pending, signLine(seal, b.key)...))
	}
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(name, b.path)
	}
	if err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(b.path)); err == nil {
		_ = dir.Sync() // Not every system can sync a folder.
		_ = dir.Close()
	}
	b.seen, _ = os.Stat(b.path) // If this fails, the next addition reads the file again.
	b.sealAt += int64(len(b.pending))
	b.pending = nil
	return nil
}

// copyCalls copies the current file's permissions, and its lines up to the seal.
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
		_ = to.Chmod(info.Mode().Perm()) // If this fails, the new file stays private.
	}
	_, err = io.CopyN(to, old, b.sealAt)
	return err
}
