package memstore

import (
	"context"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
)

// An earlierPart is one that has been replaced or removed.
type earlierPart struct {
	*part
	name string
	// until is the first version that no longer had it.
	until int64
	// order rises with each earlier part of any session.
	order int64
}

func (m *memory) keepEarlier(s *session, name string, old *part, until int64) {
	m.replaced++
	s.earlier = append(s.earlier, earlierPart{part: old, name: name, until: until, order: m.replaced})
	m.grow(s, store.PartBytes(name, old.Value))
}

// dropEarlier deletes the earlier parts that no version from this one on has.
func (m *memory) dropEarlier(s *session, version int64) {
	count := 0
	for ; count < len(s.earlier) && s.earlier[count].until <= version; count++ {
		old := s.earlier[count]
		m.release(s, old.Chunks)
		m.grow(s, -store.PartBytes(old.name, old.Value))
	}
	s.earlier = slices.Delete(s.earlier, 0, count)
}

func (m *memory) PartsAt(_ context.Context, id string, version int64) (map[string][]byte, error) {
	defer m.lock()()
	s := m.read(id)
	values := map[string][]byte{}
	for name, part := range s.parts {
		if part.since <= version {
			values[name] = part.Value
		}
	}
	for _, old := range s.earlier {
		if old.since <= version && version < old.until {
			values[old.name] = old.Value
		}
	}
	return values, nil
}

func (m *memory) DropEarlier(_ context.Context, account *store.Account, bytes int64) (dropped bool, _ error) {
	defer m.lock()()
	for bytes > 0 {
		s := m.withOldestEarlier(account)
		if s == nil {
			break
		}
		before := s.row.StoredBytes
		s.keptFrom = s.earlier[0].until
		s.row.History = s.row.History.Since(s.keptFrom)
		m.dropEarlier(s, s.keptFrom)
		bytes -= before - s.row.StoredBytes
		dropped = true
	}
	return dropped, nil
}

// withOldestEarlier returns nil if none of the account's sessions has an earlier part.
func (m *memory) withOldestEarlier(account *store.Account) (oldest *session) {
	for _, s := range m.byID {
		inAccount := account == nil || s.row.Owner == account.Owner && slices.Contains(s.row.Accounts(), account.User)
		if inAccount && len(s.earlier) > 0 && (oldest == nil || s.earlier[0].order < oldest.earlier[0].order) {
			oldest = s
		}
	}
	return oldest
}
