package sessions

import (
	"context"
	"errors"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// CloseUser does [Session.Close] to each of an owner's sessions for one end user, and returns how many there were. A
// session that is opened meanwhile may be left. After an error, some may be gone: it is safe to call again.
func (m *Manager) CloseUser(ctx context.Context, owner, user string) (closed int, _ error) {
	// To a list, an empty name means every user.
	if user == "" {
		return 0, sandbox.Refuse(sandbox.ReasonRequest, "name the end user whose sessions are to be closed")
	}
	filter := store.Filter{User: user, Limit: maxPage}
	for {
		rows, err := m.store.List(ctx, owner, filter)
		if err != nil || len(rows) == 0 {
			return closed, m.refusal(ctx, err)
		}
		for _, row := range rows {
			err := m.delete(ctx, row.ID, time.Time{})
			if err == nil {
				closed++
			} else if !errors.Is(err, sandbox.ErrSessionNotFound) {
				return closed, err
			}
			filter.After = row.ID
		}
	}
}
