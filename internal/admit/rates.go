package admit

import (
	"fmt"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Rates limits how often each caller may run. The last quarter of a caller's burst is kept for end
// users that have not run lately. A nil Rates has no limit.
type Rates struct {
	perSecond float64

	mu       sync.Mutex
	byCaller map[string]*rate.Limiter
	// recent has the shares that have run since began, and earlier those of the second before.
	recent, earlier map[Share]bool
	began           time.Time
}

// NewRates allows each caller perSecond runs a second, in bursts of as many. Zero means no limit.
func NewRates(perSecond float64) *Rates {
	if perSecond == 0 {
		return nil
	}
	return &Rates{perSecond: perSecond, byCaller: map[string]*rate.Limiter{}}
}

// Take counts one run, or refuses it.
func (r *Rates) Take(share Share) error {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.began) > time.Second {
		r.earlier = r.recent
		r.recent = map[Share]bool{}
		r.began = time.Now()
	}
	limiter := r.byCaller[share.Caller]
	if limiter == nil {
		limiter = rate.NewLimiter(rate.Limit(r.perSecond), int(math.Ceil(r.perSecond)))
		r.byCaller[share.Caller] = limiter
	}
	needed := 1
	if !share.isCaller() && (r.recent[share] || r.earlier[share]) {
		needed += limiter.Burst() / 4
	}
	if missing := float64(needed) - limiter.Tokens(); missing > 0 {
		return &sandbox.Refusal{
			Reason:     sandbox.ReasonCapacity,
			Err:        fmt.Errorf("this caller is past its rate limit of %g runs a second", r.perSecond),
			RetryAfter: max(time.Duration(missing/r.perSecond*float64(time.Second)), retryAfter),
		}
	}
	limiter.Allow()
	r.recent[share] = true
	return nil
}
