package admit

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const mib = 1 << 20

// newMemory returns the budget of a daemon in 2 GiB.
func newMemory(t *testing.T) *Memory {
	t.Cleanup(func() { time.Sleep(2 * reclaimEvery) })
	return NewMemory(MemoryConfig{Limit: 1536 * mib, LargestCall: 512 * mib, QueueLength: 256, QueueWait: 5 * time.Second})
}

// fill returns how many requests of a size a share can have open.
func fill(t *testing.T, m *Memory, share func(int) Share, bytes int64) (count int) {
	for ; ; count++ {
		ctx, _ := m.NewTicket(t.Context(), share(count))
		if refused(Reserve(ctx, bytes, BeforeCode)) {
			return count
		}
	}
}

func TestThoseWhoHoldMuchLeaveMemoryForThoseWhoHoldLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMemory(t)
		got := []int{
			fill(t, m, func(int) Share { return user("greedy") }, 64*mib),
			fill(t, m, func(i int) Share { return user(fmt.Sprint("large", i)) }, 64*mib),
			fill(t, m, func(i int) Share { return user(fmt.Sprint("small", i)) }, 16*mib),
			fill(t, m, func(i int) Share { return CallerShare(fmt.Sprint(i)) }, 16*mib),
		}
		if want := []int{8, 4, 8, 8}; !slices.Equal(got, want) {
			t.Errorf("they held %v, want %v", got, want)
		}
	})
}

func TestCallsThatAllGrowAllFinishWithinTheLimit(t *testing.T) {
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			m := newMemory(t)
			processors := NewGate("a processor", 8, 256, time.Hour)
			var all sync.WaitGroup
			for i := range uint64(40) {
				random := rand.New(rand.NewPCG(seed, i))
				all.Go(func() {
					ctx, ticket := m.NewTicket(t.Context(), user(fmt.Sprint(random.IntN(1+int(seed)))))
					defer ticket.End()
					release, _ := ticket.Admit(ctx, processors)
					defer release()
					lease := NewLease(ctx)
					defer lease.Release()
					for goal := random.Int64N(512 * mib); lease.Bytes() < goal; {
						err := lease.Resize(ctx, min(lease.Bytes()+random.Int64N(64*mib), goal), DuringCode)
						if err != nil || m.Used() > m.limit {
							t.Errorf("seed %d: got %v with %d in use", seed, err, m.Used())
							return
						}
						ticket.Pause()
						time.Sleep(time.Duration(random.IntN(10)) * time.Millisecond)
						_ = ticket.Resume(ctx, time.Hour)
					}
				})
			}
			all.Wait()
			wantEmpty(t, &m.queue)
			wantEmpty(t, &processors.queue)
		})
	}
}

func TestIdleSandboxesMakeRoomInOrderOfUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMemory(t)
		var evicted []string
		leases := map[string]*Lease{}
		use := func(name string) {
			ctx, ticket := m.NewTicket(t.Context(), user(name))
			defer ticket.End()
			if leases[name] == nil {
				lease := NewLease(ctx)
				leases[name] = lease
				lease.Evictable(func() bool {
					if name == "busy" {
						return false
					}
					evicted = append(evicted, name)
					lease.Release()
					return true
				})
			}
			if err := leases[name].Resize(ctx, 180*mib, BeforeCode); err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
		}
		for _, name := range []string{"busy", "a", "b", "c", "a", "d", "e"} {
			use(name)
		}
		if !slices.Equal(evicted, []string{"b", "c"}) {
			t.Error("it evicted", evicted)
		}
	})
}

func TestAUserAtItsLimitEvictsNoOneElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMemory(t)
		ctx, _ := m.NewTicket(t.Context(), user("ann"))
		idle := NewLease(ctx)
		idle.Set(mib)
		idle.Evictable(func() bool { t.Error("another user's sandbox was evicted"); return false })
		fill(t, m, func(int) Share { return user("greedy") }, 64*mib)
	})
}

func TestAnUploadMovesToItsUserOnlyIfThatHasRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMemory(t)
		upload := func(id int, to Share) error {
			ctx, ticket := m.NewTicket(t.Context(), RequestShare("app", fmt.Sprint(id)))
			err := cmp.Or(Reserve(ctx, 100*mib, BeforeCode), ticket.Assign(ctx, to))
			if err != nil {
				ticket.End()
			}
			return err
		}
		taken := 0
		for upload(taken, user("greedy")) == nil {
			taken++
		}
		if err := upload(9, user("ann")); taken != 5 || err != nil || m.Used() != 600*mib {
			t.Errorf("one user had %d uploads, another got %v, and %d bytes are held", taken, err, m.Used())
		}
	})
}

func TestWhatCanNeverFitIsRefusedWithNoAdvice(t *testing.T) {
	ctx, _ := newMemory(t).NewTicket(t.Context(), user("a"))
	err := Reserve(ctx, 2048*mib, BeforeCode)
	if refusal, ok := errors.AsType[*sandbox.Refusal](err); !ok || refusal.RetryAfter != 0 || !strings.Contains(err.Error(), "whole budget") {
		t.Error("got", err)
	}
}

func TestLeadersThatKeepTheirMemoryStarveNoOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMemory(t)
		// keep takes memory as a cell does, and then leaves its answer unread.
		keep := func(share Share, bytes int64) error {
			ctx, ticket := m.NewTicket(t.Context(), share)
			defer ticket.Answering(0)
			return Reserve(ctx, bytes, DuringCode)
		}
		answers := 0
		for keep(PageShare("app", "s"), 120*mib) == nil {
			answers++
		}
		if err := keep(user("ann"), 120*mib); answers != 5 || err != nil {
			t.Errorf("a page left %d answers unread, and then another user got %v", answers, err)
		}
		for i := 0; keep(user(fmt.Sprint(i)), 40*mib) == nil; {
			i++
		}
		if small := fill(t, m, func(i int) Share { return user(fmt.Sprint("small", i)) }, 4*mib); small != 32 {
			t.Errorf("with all else taken, there was room for %d small calls", small)
		}
	})
}

func TestUploadsOfUnknownUsersLeaveRoomForSmallCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMemory(t)
		fill(t, m, func(i int) Share { return RequestShare("app", fmt.Sprint(i)) }, 2*mib)
		if small := fill(t, m, func(i int) Share { return user(fmt.Sprint(i)) }, 4*mib); small != 32 {
			t.Errorf("there was room for %d small calls", small)
		}
	})
}
