package wasm

import "sync/atomic"

// smallSession is the size up to which a session may use the last quarter of the
// budget, so that a few large sessions cannot keep everyone else out.
const smallSession = 4 << 20

// budget counts what all sessions hold between calls.
type budget struct {
	limit int64
	used  atomic.Int64
}

// resize changes one session's share, and reports whether there was room.
func (b *budget) resize(from, to int64) bool {
	limit := b.limit
	if to > smallSession {
		limit -= limit / 4
	}
	if b.used.Add(to-from) > limit && to > from {
		b.used.Add(from - to)
		return false
	}
	return true
}
