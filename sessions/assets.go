package sessions

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/record"
)

// assets implements [sandbox.Assets] on the store. It writes each asset once in the life of the process.
type assets struct {
	store store.Store
	// stored is the set of digests that this process has written.
	stored sync.Map
}

func (a *assets) Put(ctx context.Context, sha256 string, content []byte) error {
	if _, ok := a.stored.Load(sha256); ok {
		return nil
	}
	if err := a.store.PutAsset(ctx, sha256, content); err != nil {
		return err
	}
	a.stored.Store(sha256, true)
	return nil
}

func (a *assets) Get(ctx context.Context, sha256 string) ([]byte, error) {
	content, err := a.store.Asset(ctx, sha256)
	changed := err == nil && record.Hash(content) != sha256
	if changed || errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("%w: the asset %.12s is missing or changed", store.ErrDamaged, sha256)
	}
	return content, err
}
