package sessions

import (
	"context"
	"errors"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
)

// diskStep is how much is dropped at a time when the disk is full, since the store does not say how much it lacks.
const diskStep = 16 << 20

// A roomMakingStore drops earlier states, oldest first, before it lets a write fail for lack of room.
type roomMakingStore struct{ store.Store }

// withRoom repeats a write of an owner's for as long as it lacks room and some can be made.
func withRoom(ctx context.Context, sessions store.Store, owner string, write func() error) error {
	for {
		err := write()
		var account *store.Account
		var bytes int64
		if quota, ok := errors.AsType[store.QuotaError](err); ok {
			account = &store.Account{Owner: owner, User: quota.User}
			bytes = quota.Excess
		} else if errors.Is(err, store.ErrFull) {
			bytes = diskStep
		}
		if bytes == 0 {
			return err
		}
		// If dropping fails, the lack of room is still the cause to report.
		dropped, _ := sessions.DropEarlier(ctx, account, bytes)
		if !dropped {
			return err
		}
	}
}

func (s roomMakingStore) Create(ctx context.Context, row *store.Session, parts map[string]*store.Part, quotas store.Quotas) error {
	return withRoom(ctx, s, row.Owner, func() error { return s.Store.Create(ctx, row, parts, quotas) })
}

func (s roomMakingStore) Claim(ctx context.Context, row *store.Session, call store.Call, quotas store.Quotas) error {
	return withRoom(ctx, s, row.Owner, func() error { return s.Store.Claim(ctx, row, call, quotas) })
}

func (s roomMakingStore) Commit(ctx context.Context, change store.Change) error {
	return withRoom(ctx, s, change.Session.Owner, func() error { return s.Store.Commit(ctx, change) })
}

func (s roomMakingStore) Stage(ctx context.Context, row *store.Session, staging *store.Staging, chunks []chunk.Chunk, quotas store.Quotas) error {
	return withRoom(ctx, s, row.Owner, func() error { return s.Store.Stage(ctx, row, staging, chunks, quotas) })
}

// Check makes room too, since a daemon that is not ready is sent no call that would.
func (s roomMakingStore) Check(ctx context.Context) error {
	return withRoom(ctx, s, "", func() error { return s.Store.Check(ctx) })
}
