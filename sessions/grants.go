package sessions

import (
	"context"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
)

// union returns the names of both lists, sorted and without repeats.
func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// widen adds grants to the session, and returns its new row. It ends the interpreters, because code that
// an earlier cell left in them could use the new grants.
func (s *Session) widen(ctx context.Context, grants []string) (row *store.Session, err error) {
	err = s.inTurn(ctx, func(t *turn) error {
		row = t.row
		if check.SessionGrants(row.Grants, grants) == nil {
			return nil // Another request has widened it meanwhile.
		}
		row.Grants = union(row.Grants, grants)
		return t.keepOnlyFiles(ctx)
	})
	return row, err
}
