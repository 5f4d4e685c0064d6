package sessions

import (
	"context"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
)

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func (s *Session) widen(ctx context.Context, grants []string) (row *store.Session, err error) {
	err = s.inTurn(ctx, func(t *turn) error {
		if row = t.row; check.SessionGrants(row.Grants, grants) == nil {
			return nil // Another request has widened it meanwhile.
		}
		row.Grants = union(row.Grants, grants)
		return t.keepOnlyFiles(ctx)
	})
	return row, err
}
