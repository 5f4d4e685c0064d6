package sessions

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A manifest describes a session's stored parts.
type manifest map[string]partInfo

type partInfo struct {
	sum   [sha256.Size]byte
	bytes int64
}

// apply makes changes, here and in row. The row's sum is the XOR of the parts' digests, so it
// can be kept up without reading the rest, and shows a part that is missing or out of date.
func (m manifest) apply(row *store.Session, changes map[string][]byte) (grown int64) {
	sum := make([]byte, sha256.Size)
	copy(sum, row.PartsSum)
	for name, value := range changes {
		old, now := m[name], partInfo{}
		if delete(m, name); value != nil {
			digest := sha256.New()
			fmt.Fprintf(digest, "%d:%s", len(name), name)
			digest.Write(value)
			digest.Sum(now.sum[:0])
			now.bytes = int64(len(name) + len(value))
			m[name] = now
		}
		subtle.XORBytes(sum, sum, old.sum[:])
		subtle.XORBytes(sum, sum, now.sum[:])
		grown += now.bytes - old.bytes
	}
	if row.PartsSum = sum; len(m) == 0 {
		row.PartsSum = nil
	}
	row.StoredBytes += grown
	return grown
}

func (m manifest) bytes() (total int64) {
	for _, part := range m {
		total += part.bytes
	}
	return total
}

func (m *Manager) loadParts(ctx context.Context, row *store.Session) (map[string][]byte, manifest, error) {
	parts, err := m.store.Parts(ctx, row.ID)
	found, described := manifest{}, store.Session{}
	if found.apply(&described, parts); errors.Is(err, store.ErrDamaged) || err == nil && !bytes.Equal(described.PartsSum, row.PartsSum) {
		if now, err := m.store.Get(ctx, row.ID); err != nil || now.Version != row.Version {
			return nil, nil, m.refusal(ctx, cmp.Or(err, store.ErrStale)) // Another daemon changed them while they were read.
		}
		err = fmt.Errorf("%w, so this session's state is not run: its records can still be read, and closing it frees its key", store.ErrDamaged)
	}
	return parts, found, m.refusal(ctx, err)
}

func isFile(part string) bool { return strings.HasPrefix(part, sandbox.PartFile) }

// foreign reports whether another provider made the stored state. Only its files are used. The
// rest is kept until a call replaces it, in case the change of provider was a mistake.
func (t *turn) foreign() bool {
	return t.row.Provider != "" && t.row.Provider != t.manager.dispatcher.Description.Provider
}

func (m manifest) hasInterpreter() bool {
	for name := range m {
		if !isFile(name) {
			return true
		}
	}
	return false
}

// removal is the changes that leave only the files.
func (m manifest) removal() map[string][]byte {
	changes := map[string][]byte{}
	for name := range m {
		if !isFile(name) {
			changes[name] = nil
		}
	}
	return changes
}

// wake leaves an instance that is equal to the stored state, or refuses.
func (t *turn) wake(ctx context.Context) error {
	if t.instance != nil {
		return nil
	}
	m := t.manager
	parts, found, err := m.loadParts(ctx, t.row)
	if err != nil {
		return err
	}
	options := sandbox.StartOptions{Session: true, Owner: t.row.Owner, Saved: sandbox.Saved{Parts: parts, Box: t.row.Box}, Assets: m.assets}
	if t.foreign() {
		maps.DeleteFunc(parts, func(name string, _ []byte) bool { return !isFile(name) })
		options.Saved.Box = ""
	}
	if m.config.Store != nil {
		options.Linger, options.MakeRoom = m.config.ReleaseAfter, m.makeRoom
	}
	instance, err := m.dispatcher.Start(ctx, options)
	if err != nil {
		return err
	}
	t.setInstance(instance)
	t.version, t.manifest = t.row.Version, found
	return nil
}

// withInstance tries once more if the box turns out to have ended since the last call. It may only
// have gone to another daemon, for a call that was then refused, so waking looks for it again.
func (t *turn) withInstance(ctx context.Context, use func() error) (err error) {
	for range 2 {
		if err = t.wake(ctx); err != nil {
			return err
		}
		if err = use(); !errors.Is(err, sandbox.ErrSandboxGone) {
			return err
		}
		t.dropInstance(false)
	}
	return err
}

// keepOnlyFiles ends the interpreters for good, and stores the row.
func (t *turn) keepOnlyFiles(ctx context.Context) error {
	m := t.manager
	_, found, err := m.loadParts(ctx, t.row)
	if err != nil {
		return err
	}
	before, parts := *t.row, found.removal()
	t.row.Provider, t.row.Box = "", ""
	if err := m.store.Commit(ctx, store.Change{Session: t.row, Parts: parts, Grown: found.apply(t.row, parts)}); err != nil {
		return m.refusal(ctx, err)
	}
	if t.instance == nil {
		m.discardBox(ctx, &before)
	}
	t.dropInstance(false)
	return nil
}
