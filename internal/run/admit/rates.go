package admit

import (
	"math"
	"sync"

	"golang.org/x/time/rate"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Rates limits how often each caller may run. A nil Rates has no limit.
type Rates struct {
	perSecond float64
	byCaller  sync.Map // From a caller's name to its *rate.Limiter.
}

// NewRates allows each caller perSecond runs a second, in bursts of as many. Zero means no limit.
func NewRates(perSecond float64) *Rates {
	if perSecond == 0 {
		return nil
	}
	return &Rates{perSecond: perSecond}
}

// Take counts one run, or refuses it.
func (r *Rates) Take(caller string) error {
	if r == nil {
		return nil
	}
	burst := int(math.Ceil(r.perSecond))
	limiter, _ := r.byCaller.LoadOrStore(caller, rate.NewLimiter(rate.Limit(r.perSecond), burst))
	if !limiter.(*rate.Limiter).Allow() {
		return sandbox.Refuse(sandbox.ReasonCapacity, "this caller is past its rate limit of %g runs a second", r.perSecond)
	}
	return nil
}
