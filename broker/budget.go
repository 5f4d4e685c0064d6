package broker

import (
	"context"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
)

// A budget is what one run has spent of a grant's or a route's limits.
type budget struct {
	Limits
	name  string
	slots chan struct{} // Nil without a limit on calls in flight.
	calls int
	bytes int64
	time  time.Duration
}

// budgets are those that one call spends from: its route's, then its grant's.
type budgets struct {
	mu  *sync.Mutex
	all []*budget
}

func (l *lease) budgetsFor(r *route) budgets {
	b := budgets{mu: &l.run.mu}
	b.mu.Lock()
	defer b.mu.Unlock()
	if r != nil && r.Limits != (Limits{}) {
		b.all = append(b.all, l.budget(r, r.Limits, r.Method+" ", r.Path))
	}
	b.all = append(b.all, l.budget(nil, l.Limits, "the grant ", l.name))
	return b
}

func (l *lease) budget(r *route, limits Limits, kind, name string) *budget {
	if l.budgets[r] == nil {
		l.budgets[r] = &budget{Limits: limits, name: kind + name}
		if limits.InFlight > 0 {
			l.budgets[r].slots = make(chan struct{}, limits.InFlight)
		}
	}
	return l.budgets[r]
}

// spend charges every budget, and reports the last that is overdrawn.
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

func (b *budget) spent(limit any, unit string) *apicall.Error {
	return apicall.Fail(apicall.CodeBudget, "this run has used its budget of %v%s for %s", limit, unit, b.name)
}

func (b budgets) spendCall() *apicall.Error {
	return b.spend(func(one *budget) *apicall.Error {
		if one.calls++; one.Calls > 0 && one.calls > one.Calls {
			return one.spent(one.Calls, " calls")
		}
		return nil
	})
}

func (b budgets) spendBytes(n int) *apicall.Error {
	return b.spend(func(one *budget) *apicall.Error {
		if one.bytes += int64(n); one.Bytes > 0 && one.bytes > one.Bytes {
			return one.spent(size.Format(one.Bytes), "")
		}
		return nil
	})
}

// responseLimit is the grant's, or the route's if that is less.
func (b budgets) responseLimit() int64 {
	limit := int64(maxResponseBytes)
	for _, one := range b.all {
		if one.ResponseBytes > 0 {
			limit = min(limit, one.ResponseBytes)
		}
	}
	return limit
}

// enter waits for room in flight, and returns a context that ends when the call's time is up.
func (b budgets) enter(ctx context.Context) (_ context.Context, leave func(), _ *apicall.Error) {
	for i, one := range b.all {
		if one.slots == nil {
			continue
		}
		select {
		case one.slots <- struct{}{}:
		case <-ctx.Done():
			release(b.all[:i])
			return nil, nil, stopped(ctx)
		}
	}
	var limit time.Duration
	var why timeUp
	b.spend(func(one *budget) *apicall.Error {
		if one.Timeout > 0 && (why.budget == nil || one.Timeout < limit) {
			limit, why = one.Timeout, timeUp{one, false}
		}
		if left := one.Time - one.time; one.Time > 0 && (why.budget == nil || left < limit) {
			limit, why = left, timeUp{one, true}
		}
		return nil
	})
	start := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, limit, why)
	return ctx, func() {
		cancel()
		b.spend(func(one *budget) *apicall.Error {
			one.time += time.Since(start)
			return nil
		})
		release(b.all)
	}, nil
}

func release(all []*budget) {
	for _, one := range all {
		if one.slots != nil {
			<-one.slots
		}
	}
}

// timeUp is the cause of a context that a budget ended.
type timeUp struct {
	budget *budget
	total  bool
}

func (timeUp) Error() string { return "the call's time is up" }

// stopped says why a context ended.
func stopped(ctx context.Context) *apicall.Error {
	switch why, ok := context.Cause(ctx).(timeUp); { //nolint:errorlint // A cause is never wrapped.
	case !ok:
		return apicall.ErrEnded
	case why.total:
		return why.budget.spent(why.budget.Time, "")
	default:
		return apicall.Fail(apicall.CodeTimeout, "the API did not answer within %s", why.budget.Timeout)
	}
}
