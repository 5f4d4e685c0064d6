package memstore

import (
	"context"
	"slices"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// charge adds to the usage of the owner and the end user of s. The amounts may be negative.
func (m *memory) charge(s *store.Session, more sandbox.Usage) {
	for _, user := range s.Accounts() {
		account := pair{s.Owner, user}
		used := m.usage[account]
		used.User = user
		used.Sessions += more.Sessions
		used.StoredBytes += more.StoredBytes
		used.Calls += more.Calls
		used.Running += more.Running
		m.usage[account] = used
		if used.Sessions == 0 && used.Calls == 0 {
			delete(m.usage, account)
		}
	}
}

func (m *memory) checkQuotas(s *store.Session, quotas store.Quotas, creating bool) error {
	for _, user := range s.Accounts() {
		used := m.usage[pair{s.Owner, user}]
		if err := quotas.Check(user, store.Usage{Sessions: int(used.Sessions), Bytes: used.StoredBytes}, creating); err != nil {
			return err
		}
	}
	return nil
}

func (m *memory) Usage(_ context.Context, owner string, f store.Filter) (total sandbox.Usage, users []sandbox.Usage, _ error) {
	defer m.lock()()
	for account, used := range m.usage {
		if account.owner == owner && used.User > f.After && (f.User == "" || used.User == f.User) {
			users = append(users, used)
		}
	}
	slices.SortFunc(users, func(a, b sandbox.Usage) int { return strings.Compare(a.User, b.User) })
	return m.usage[pair{owner, ""}], users[:min(len(users), f.Limit)], nil
}
