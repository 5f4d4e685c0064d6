package sessions

import (
	"cmp"
	"context"
	"errors"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/checkpoint"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Fork makes an independent copy under a key, which may be empty, once the calls ahead of it
// are done. The copy has the files, and [Session.HasSnapshot] says whether it has the variables. It has
// the same floor, grants, end user and attributes, and its first record names this session's latest.
func (s *Session) Fork(ctx context.Context, key string) (fork *Session, err error) {
	return s.fork(ctx, key, func(t *turn, memory *admit.Lease) (*Session, error) {
		return t.forkPresent(ctx, key, memory)
	})
}

// ForkAt is like [Session.Fork], for the state that an earlier record left. The copy's first record names that one.
// If the session does not keep that state, the error is [sandbox.ErrStateNotFound].
func (s *Session) ForkAt(ctx context.Context, key string, sequence uint64) (fork *Session, err error) {
	return s.fork(ctx, key, func(t *turn, memory *admit.Lease) (*Session, error) {
		if sequence == t.row.Sequence {
			return t.forkPresent(ctx, key, memory)
		}
		return t.forkEarlier(ctx, key, sequence, memory)
	})
}

// fork waits for all that a fork needs, and then has makeCopy make it.
func (s *Session) fork(ctx context.Context, key string, makeCopy func(*turn, *admit.Lease) (*Session, error)) (fork *Session, err error) {
	if err := checkName("key", key); err != nil {
		return nil, err
	}
	m := s.manager
	err = s.inTurn(ctx, func(t *turn) error {
		if err := t.awaitHandover(ctx); err != nil {
			return err
		}
		release, err := t.admit(ctx)
		if err != nil {
			return err
		}
		defer release()
		if err := m.touch(ctx, t.row); err != nil {
			return m.refusal(ctx, err)
		}
		memory := admit.NewLease(ctx)
		defer memory.Release()
		fork, err = makeCopy(t, memory)
		return err
	})
	return fork, err
}

func (t *turn) forkPresent(ctx context.Context, key string, memory *admit.Lease) (*Session, error) {
	m := t.manager
	// In a copy, what the cell waits for could be approved a second time.
	if pauseOf(t.row) != nil {
		return nil, sandbox.Refuse(sandbox.ReasonRequest, "%w, so the session cannot be forked: resume or cancel it first", sandbox.ErrPaused)
	}
	if err := t.storeAnyVariables(ctx); err != nil {
		return nil, err
	}
	parts, _, err := m.loadParts(ctx, t.row, memory, admit.BeforeCode)
	if err != nil {
		return nil, err
	}
	if parts[checkpoint.PartMark] == nil {
		delete(parts, checkpoint.PartDelta)
	}
	// The copy holds chunks that are there already. Only a file of format 1 has to be cut first.
	parts, err = t.upgradeFiles(ctx, parts)
	if err != nil {
		return nil, m.refusal(ctx, err)
	}
	return t.createFork(ctx, key, parts, t.row.Sequence, t.row.LatestSHA256)
}

func (t *turn) forkEarlier(ctx context.Context, key string, sequence uint64, memory *admit.Lease) (*Session, error) {
	m := t.manager
	state, err := t.loadState(ctx, sequence, memory)
	if err != nil {
		return nil, err
	}
	digest, err := t.digestAt(ctx, sequence)
	if err != nil {
		return nil, m.refusal(ctx, err)
	}
	parts, err := t.chunks.splitLarge(ctx, state.parts)
	if err != nil {
		return nil, m.refusal(ctx, err)
	}
	fork, err := t.createFork(ctx, key, parts, sequence, digest)
	if err != nil {
		return nil, err
	}
	fork.lacksVariables = !state.exact
	return fork, nil
}

// digestAt returns the digest of a record. It is empty for the sequence zero.
func (t *turn) digestAt(ctx context.Context, sequence uint64) (string, error) {
	if sequence == 0 {
		return "", nil
	}
	records, err := t.manager.store.Records(ctx, t.id, sequence-1, 1)
	if len(records) == 0 {
		return "", cmp.Or(err, store.ErrNotFound)
	}
	rec, err := decodeRecord(records[0])
	return rec.SHA256, err
}

// createFork stores a copy with the parts that the record with this sequence and digest left.
func (t *turn) createFork(ctx context.Context, key string, parts map[string][]byte, sequence uint64, digest string) (*Session, error) {
	m := t.manager
	row := newRow(t.row.Owner, key)
	row.Family = cmp.Or(t.row.Family, t.id)
	row.User = t.row.User
	row.Attributes = t.row.Attributes
	row.MinimumIsolation = t.row.MinimumIsolation
	row.Grants = t.row.Grants
	row.Provider = t.row.Provider
	row.Origin = sandbox.Origin{SessionSHA256: record.NewChain(t.id).SessionSHA256, Sequence: sequence, SHA256: digest}
	copied := manifest{}
	copied.apply(row, parts)
	if copied.hasInterpreter() {
		row.History.Present = store.VariablesKept
	}
	err := m.store.Create(ctx, row, copied.toStore(parts), m.quotas)
	if errors.Is(err, store.ErrKeyInUse) {
		return nil, sandbox.Refuse(sandbox.ReasonRequest, "there is already a session with the fork's key")
	}
	if err != nil {
		return nil, t.explainMissing(ctx, sequence, err)
	}
	return m.handle(row), nil
}
