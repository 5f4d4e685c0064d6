package sessions

import (
	"context"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// checkGrants refuses unless the session has all of these.
func checkGrants(row *store.Session, grants []string) error {
	for _, name := range grants {
		if !slices.Contains(row.Grants, name) {
			return sandbox.Refuse(sandbox.ReasonPermission,
				"the session was not opened with the grant %.64q: open another, or widen its grants, which replaces its interpreters", name)
		}
	}
	return nil
}

func (s *Session) widen(ctx context.Context, grants []string) (row *store.Session, err error) {
	err = s.inTurn(ctx, func(t *turn) error {
		if row = t.row; checkGrants(row, grants) == nil {
			return nil // Another request has widened it meanwhile.
		}
		row.Grants = union(row.Grants, grants)
		return t.keepOnlyFiles(ctx)
	})
	return row, err
}

func (t *turn) host(ctx context.Context, req *sandbox.Request) (*broker.Run, error) {
	if err := checkGrants(t.row, req.Grants); err != nil {
		return nil, err
	}
	m, row := t.manager, t.row
	return m.config.Broker.Begin(broker.Use{
		Caller: row.Owner, RequestID: req.ID, Grants: req.Grants, InSession: true, Timeout: m.dispatcher.Timeout(req),
		Journal: func(call sandbox.BrokeredCall) error { return m.store.Journal(ctx, row, encodeJournalled(call)) },
	})
}
