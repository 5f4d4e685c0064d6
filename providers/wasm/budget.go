package wasm

import "sync"

// A budget bounds the bytes that all sessions together hold between calls. Its last quarter is
// reserved for owners that hold at most 1/32 of it, so that one owner cannot keep the others out.
type budget struct {
	limit int64

	mu      sync.Mutex
	used    int64
	byOwner map[string]int64
}

// resize changes one session's reservation, and reports whether there was room. Shrinking always
// succeeds.
func (b *budget) resize(owner string, from, to int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	limit := b.limit
	held := b.byOwner[owner] + to - from
	if held > b.limit/32 {
		limit -= limit / 4
	}
	if to > from && b.used+to-from > limit {
		return false
	}
	b.used += to - from
	b.byOwner[owner] = held
	if held == 0 {
		delete(b.byOwner, owner)
	}
	return true
}
