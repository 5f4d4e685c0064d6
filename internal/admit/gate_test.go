package admit

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func refused(err error) bool {
	reason, _ := sandbox.NotDispatchedReason(err)
	return reason == sandbox.ReasonCapacity
}

func user(name string) Share { return SessionShare("app", name, "") }

// takeAll returns how many slots a share gets before it is refused.
func takeAll(t *testing.T, gate *Gate, share Share) (held int) {
	for ; ; held++ {
		if _, err := gate.Acquire(t.Context(), share); refused(err) {
			return held
		}
	}
}

func wantEmpty(t *testing.T, q *queue) {
	t.Helper()
	if q.used != 0 || len(q.callers) != 0 || len(q.users) != 0 || len(q.waiting) != 0 {
		t.Errorf("%d are still held, by %v and %v, and %d wait", q.used, q.callers, q.users, len(q.waiting))
	}
}

func TestNoOneCanTakeEverySlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := NewGate("a slot", 8, 1, time.Second)
		var held []int
		for _, share := range []Share{user("greedy"), PageShare("app", "greedy"), user("ann"), user("bob"), CallerShare("other")} {
			held = append(held, takeAll(t, gate, share))
		}
		if want := []int{4, 1, 1, 0, 1}; !slices.Equal(held, want) {
			t.Errorf("they held %v, want %v", held, want)
		}
		if got := takeAll(t, NewGate("a slot", 8, 1, time.Second), CallerShare("app")); got != 6 {
			t.Errorf("a caller's fresh runs held %d", got)
		}
	})
}

func TestAFreeSlotGoesToWhoeverHoldsFewest(t *testing.T) {
	for _, late := range []Share{user("late"), CallerShare("late")} {
		synctest.Test(t, func(t *testing.T) {
			greedy := user("greedy")
			gate := NewGate("a slot", 2, 3, time.Minute)
			first, _ := gate.Acquire(t.Context(), greedy)
			last, _ := gate.Acquire(t.Context(), greedy)
			var order []Share
			for _, share := range []Share{greedy, greedy, greedy, late} {
				go func() {
					slot, _ := gate.Acquire(t.Context(), share)
					order = append(order, share)
					slot.Release()
				}()
				synctest.Wait()
			}
			_, err := gate.Acquire(t.Context(), greedy)
			if refusal, ok := errors.AsType[*sandbox.Refusal](err); !ok || refusal.RetryAfter == 0 {
				t.Error("a full queue gave", err)
			}
			first.Release()
			synctest.Wait()
			last.Release()
			if !slices.Equal(order, []Share{late, greedy, greedy, greedy}) {
				t.Errorf("served %v", order)
			}
			wantEmpty(t, &gate.queue)
		})
	}
}

func TestRequeueingLetsOtherUsersInButNotOnesOwnNewCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := NewGate("a slot", 1, 3, time.Minute)
		spinner, _ := gate.Acquire(t.Context(), user("spinner"))
		var order []string
		for _, name := range []string{"spinner", "ann"} {
			go func() {
				slot, _ := gate.Acquire(t.Context(), user(name))
				order = append(order, name)
				slot.Release()
			}()
			synctest.Wait()
		}
		if err := spinner.Requeue(t.Context(), time.Minute); err != nil || !slices.Equal(order, []string{"ann"}) {
			t.Errorf("got %v after %v", err, order)
		}
		spinner.Release()
		synctest.Wait()
		wantEmpty(t, &gate.queue)
	})
}

func TestCallsThatWaitForABoxFillTheirUsersQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := NewGate("a processor", 8, 2, time.Minute)
		m := newMemory(t)
		boxes := make(chan struct{})
		call := func(name string) error {
			ctx, ticket := m.NewTicket(t.Context(), user(name))
			release, err := ticket.Admit(ctx, gate)
			if err != nil {
				return err
			}
			defer release()
			return ticket.Idle(ctx, func() error { <-boxes; return nil })
		}
		var all sync.WaitGroup
		for _, name := range []string{"greedy", "greedy", "ann"} {
			all.Go(func() {
				if err := call(name); err != nil {
					t.Error(name, err)
				}
			})
		}
		synctest.Wait()
		if err := call("greedy"); !refused(err) || !strings.Contains(err.Error(), "is full") || gate.used != 0 {
			t.Errorf("got %v, with %d processors held", err, gate.used)
		}
		close(boxes)
		all.Wait()
		wantEmpty(t, &gate.queue)
	})
}

func TestAnOverdraftHoldsBackOnlyItsOwnUser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := NewGate("a slot", 8, 1, time.Second)
		var slots []*Slot
		for range 20 {
			slot, _ := gate.Acquire(t.Context(), user("greedy"))
			slot.Release()
			slots = append(slots, slot)
		}
		for _, slot := range slots {
			slot.Overdraw()
		}
		if own, other := takeAll(t, gate, user("greedy")), takeAll(t, gate, user("ann")); own != 0 || other != 1 {
			t.Errorf("the user got %d more, and another %d", own, other)
		}
		for _, slot := range slots {
			slot.Release()
		}
		if gate.used != 1 || len(gate.overdrafts) != 0 {
			t.Errorf("%d are used and %d overdrawn", gate.used, len(gate.overdrafts))
		}
	})
}

func TestAnOverdraftTakesTheNextSlotThatNoOneWaitsFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := NewGate("a slot", 1, 1, time.Second)
		woken, _ := gate.Acquire(t.Context(), user("sleeper"))
		woken.Release()
		brief, _ := gate.Acquire(t.Context(), user("ann"))
		woken.Overdraw()
		brief.Release()
		if got := takeAll(t, gate, user("ann")); got != 0 {
			t.Errorf("%d more were admitted beside the code that woke", got)
		}
		woken.Release()
		wantEmpty(t, &gate.queue)
	})
}

func TestGivingUpLeaksNoSlot(t *testing.T) {
	gate := NewGate("a slot", 1, 1, time.Minute)
	for range 2000 {
		first, _ := gate.Acquire(t.Context(), user("a"))
		ctx, cancel := context.WithCancel(t.Context())
		go cancel()
		var releasing sync.WaitGroup
		releasing.Go(first.Release)
		if second, err := gate.Acquire(ctx, user("b")); err == nil {
			second.Release()
		}
		releasing.Wait()
	}
	wantEmpty(t, &gate.queue)
}

func TestRatesAreForEachCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rates := NewRates(1)
		a := CallerShare("a")
		first, second, other := rates.Take(a), rates.Take(a), rates.Take(CallerShare("b"))
		time.Sleep(time.Second)
		if later := rates.Take(a); first != nil || !refused(second) || other != nil || later != nil {
			t.Error(first, second, other, later)
		}
	})
}

func TestAPageCannotUseUpItsCallersRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rates := NewRates(8)
		taken := 0
		for rates.Take(PageShare("app", "s")) == nil {
			taken++
		}
		if err := rates.Take(user("ann")); taken != 6 || err != nil {
			t.Errorf("the page ran %d times, and then another user got %v", taken, err)
		}
	})
}
