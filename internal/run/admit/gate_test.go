package admit

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func refused(err error) bool {
	reason, _ := sandbox.NotDispatchedReason(err)
	return reason == sandbox.ReasonCapacity
}

func TestOneCallerCannotTakeEverySlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := NewGate("runs", 8, 1, time.Second)
		held := 0
		for ; ; held++ {
			if _, err := gate.Acquire(t.Context(), "greedy"); refused(err) {
				break
			}
		}
		start := time.Now()
		if _, err := gate.Acquire(t.Context(), "other"); err != nil || held != 6 || time.Since(start) != 0 {
			t.Errorf("one caller held %d, and another got %v after %s", held, err, time.Since(start))
		}
	})
}

func TestAFreeSlotGoesToWhoeverHoldsFewest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := NewGate("runs", 2, 3, time.Minute)
		release, _ := gate.Acquire(t.Context(), "greedy")
		last, _ := gate.Acquire(t.Context(), "greedy")
		var order []string
		for _, name := range []string{"greedy", "greedy", "greedy", "late"} {
			go func() {
				done, _ := gate.Acquire(t.Context(), name)
				order = append(order, name)
				done()
			}()
			synctest.Wait()
		}
		if _, err := gate.Acquire(t.Context(), "greedy"); !refused(err) {
			t.Error("a full queue gave", err)
		}
		release()
		synctest.Wait()
		last()
		if !slices.Equal(order, []string{"late", "greedy", "greedy", "greedy"}) || gate.free != 2 || len(gate.callers) != 0 {
			t.Errorf("served %v, leaving %d free and %v", order, gate.free, gate.callers)
		}
	})
}

func TestGivingUpLeaksNoSlot(t *testing.T) {
	gate := NewGate("runs", 1, 1, time.Minute)
	for range 2000 {
		release, _ := gate.Acquire(t.Context(), "a")
		ctx, cancel := context.WithCancel(t.Context())
		go cancel()
		released := make(chan struct{})
		go func() { release(); close(released) }()
		if second, err := gate.Acquire(ctx, "b"); err == nil {
			second()
		}
		<-released
	}
	if gate.free != 1 || len(gate.callers) != 0 {
		t.Errorf("%d free, with %v", gate.free, gate.callers)
	}
}

func TestRatesAreForEachCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rates := NewRates(1)
		first, second, other := rates.Take("a"), rates.Take("a"), rates.Take("b")
		time.Sleep(time.Second)
		if later := rates.Take("a"); first != nil || !refused(second) || other != nil || later != nil {
			t.Error(first, second, other, later)
		}
	})
}
