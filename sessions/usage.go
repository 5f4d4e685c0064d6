package sessions

import (
	"context"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A UsageFilter chooses among an owner's end users. The zero UsageFilter is the first page of all.
type UsageFilter struct {
	// User, if set, keeps only this end user.
	User string
	// After is the last user of the page before.
	After string
	// Limit is the size of the page. It is at most 1,000, which is also what zero means.
	Limit int
}

// Usage returns what all of an owner's sessions have used, and one page of what each end user's have,
// sorted by name. Sessions with no user count only in the total.
func (m *Manager) Usage(ctx context.Context, owner string, filter UsageFilter) (total sandbox.Usage, users []sandbox.Usage, err error) {
	total, users, err = m.store.Usage(ctx, owner, store.Filter{User: filter.User, After: filter.After, Limit: pageSize(filter.Limit)})
	return total, users, m.refusal(ctx, err)
}
