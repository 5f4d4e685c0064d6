package broker

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
)

// A budget is what one run has spent of a grant's or a route's limits.
type budget struct {
	Limits
	// name is the grant or the route, as an error calls it.
	name string
	// slots holds a value for each call in flight. It is nil if there is no limit on those.
	slots chan struct{}

	// The amounts spent so far are guarded by the run's mutex.
	calls            int
	bytes, fileBytes int64
	time             time.Duration
}

// budgets are those that one call spends from: its route's, if that has limits, and then its grant's.
type budgets struct {
	// mu is the run's mutex.
	mu  *sync.Mutex
	all []*budget
}

// budgetsFor returns the budgets of a call on a route. With a nil route it returns only the grant's.
func (g *activeGrant) budgetsFor(r *route) budgets {
	b := budgets{mu: &g.run.mu}
	b.mu.Lock()
	defer b.mu.Unlock()
	if r != nil && r.Limits != (Limits{}) {
		b.all = append(b.all, g.budget(r, r.Limits, r.Method+" ", r.Path))
	}
	b.all = append(b.all, g.budget(nil, g.Limits, "the grant ", g.name))
	return b
}

// budget returns a route's budget, or the grant's if r is nil, and makes it at its first use. The run's mutex
// must be held.
func (g *activeGrant) budget(r *route, limits Limits, kind, name string) *budget {
	if g.budgets[r] == nil {
		g.budgets[r] = &budget{Limits: limits, name: kind + name}
		if limits.InFlight > 0 {
			g.budgets[r].slots = make(chan struct{}, limits.InFlight)
		}
	}
	return g.budgets[r]
}

// spend calls charge on every budget, under the lock, even after one has failed. It returns the last failure.
func (b budgets) spend(charge func(*budget) *apicall.Error) (failure *apicall.Error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, one := range b.all {
		if f := charge(one); f != nil {
			failure = f
		}
	}
	return failure
}

// exhausted returns the failure of a call that would pass one of the budget's limits.
func (b *budget) exhausted(limit any, unit string) *apicall.Error {
	return apicall.Fail(apicall.CodeBudget, "this run has used its budget of %v%s for %s", limit, unit, b.name)
}

func (b budgets) spendCall() *apicall.Error {
	return b.spend(func(one *budget) *apicall.Error {
		one.calls++
		if one.Calls > 0 && one.calls > one.Calls {
			return one.exhausted(one.Calls, " calls")
		}
		return nil
	})
}

func (b budgets) spendBytes(n int64) *apicall.Error {
	return b.spend(func(one *budget) *apicall.Error { return one.addBytes(n) })
}

func (b *budget) addBytes(n int64) *apicall.Error {
	b.bytes += n
	if b.Bytes > 0 && b.bytes > b.Bytes {
		return b.exhausted(size.Format(b.Bytes), "")
	}
	return nil
}

func (b budgets) spendFileBytes(n int64) *apicall.Error {
	return b.spend(func(one *budget) *apicall.Error {
		if one.FileBytes == 0 {
			return one.addBytes(n)
		}
		one.fileBytes += n
		if n > 0 && one.fileBytes > one.FileBytes {
			return one.exhausted(size.Format(one.FileBytes), " of files")
		}
		return nil
	})
}

// spendBody charges a body that is about to be sent. If it fails, it charges nothing, so that smaller
// calls may still be made.
func (b budgets) spendBody(body *requestBody) *apicall.Error {
	failure := cmp.Or(b.spendBytes(body.inlineBytes), b.spendFileBytes(body.fileBytes))
	if failure != nil {
		_ = b.spendBytes(-body.inlineBytes)
		_ = b.spendFileBytes(-body.fileBytes)
	}
	return failure
}

// responseLimit returns the most bytes that one answer may have: the grant's limit, or the route's if that is
// less.
func (b budgets) responseLimit() int64 {
	limit := int64(maxResponseBytes)
	for _, one := range b.all {
		if one.ResponseBytes > 0 {
			limit = min(limit, one.ResponseBytes)
		}
	}
	return limit
}

// enter waits until each budget has a slot for one more call in flight, and returns a context that ends when
// the call's time is up. Leave frees the slots, and charges the time that the call took.
func (b budgets) enter(ctx context.Context) (_ context.Context, leave func(), _ *apicall.Error) {
	for i, one := range b.all {
		if one.slots == nil {
			continue
		}
		select {
		case one.slots <- struct{}{}:
		case <-ctx.Done():
			freeSlots(b.all[:i])
			return nil, nil, contextFailure(ctx)
		}
	}
	limit, why := b.timeLimit()
	start := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, limit, why)
	return ctx, func() {
		cancel()
		b.spend(func(one *budget) *apicall.Error {
			one.time += time.Since(start)
			return nil
		})
		freeSlots(b.all)
	}, nil
}

// timeLimit returns how long a call may take: the least of each budget's timeout and of the time
// that each has left.
func (b budgets) timeLimit() (limit time.Duration, why timeUp) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, one := range b.all {
		if one.Timeout > 0 && (why.budget == nil || one.Timeout < limit) {
			limit = one.Timeout
			why = timeUp{budget: one}
		}
		left := one.Time - one.time
		if one.Time > 0 && (why.budget == nil || left < limit) {
			limit = left
			why = timeUp{budget: one, total: true}
		}
	}
	return limit, why
}

func freeSlots(all []*budget) {
	for _, one := range all {
		if one.slots != nil {
			<-one.slots
		}
	}
}

// timeUp is the cause of a context that a budget ended.
type timeUp struct {
	budget *budget
	// total is true if the budget's Time ran out, and false if the call reached its Timeout.
	total bool
}

func (timeUp) Error() string { return "the call's time is up" }

// contextFailure returns the failure of a call whose context has ended, because of a budget or because the run
// is over.
func contextFailure(ctx context.Context) *apicall.Error {
	why, ok := context.Cause(ctx).(timeUp) //nolint:errorlint // A cause is never wrapped.
	switch {
	case !ok:
		return apicall.ErrEnded
	case why.total:
		return why.budget.exhausted(why.budget.Time, "")
	default:
		return apicall.Fail(apicall.CodeTimeout, "the API did not answer within %s", why.budget.Timeout)
	}
}
