package wait

import (
	"context"
	"math/rand/v2"
	"time"
)

// DefaultPatience is how long a call is tried again while the daemon is too busy for it.
const DefaultPatience = time.Minute

// Patience spaces the attempts at a call that is refused as busy. It counts from the first refusal.
type Patience struct {
	// Total is how long to keep trying. If it is not positive, nothing is tried again.
	Total time.Duration
	first time.Time
}

// Pause waits for between once and twice the advised time, so that refused clients do not all come back
// together. It reports whether to try again, which is never so without advice.
func (p *Patience) Pause(ctx context.Context, advised time.Duration) bool {
	if advised <= 0 {
		return false
	}
	if p.first.IsZero() {
		p.first = time.Now()
	}
	left := p.Total - time.Since(p.first)
	return advised <= left && For(ctx, min(advised+rand.N(advised), left))
}
