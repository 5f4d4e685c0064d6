package wasm

import "sync"

// budget counts what sessions hold between calls. The last quarter is only for owners
// that hold little, so that one owner cannot keep the others out.
type budget struct {
	limit int64

	mu      sync.Mutex
	used    int64
	byOwner map[string]int64
}

// resize changes one session's share, and reports whether there was room.
func (b *budget) resize(owner string, from, to int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	limit, held := b.limit, b.byOwner[owner]+to-from
	if held > b.limit/32 {
		limit -= limit / 4
	}
	if to > from && b.used+to-from > limit {
		return false
	}
	b.used += to - from
	if b.byOwner[owner] = held; held == 0 {
		delete(b.byOwner, owner)
	}
	return true
}
