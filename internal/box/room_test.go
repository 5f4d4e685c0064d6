package box

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// chat is a session, which wakes again when it finds its box gone.
type chat struct {
	t    *testing.T
	pool *Pool
	user string
	in   sandbox.Instance
}

// call runs a cell, and reports whether the session still had its box.
func (c *chat) call() (kept bool) {
	memory := admit.NewMemory(admit.MemoryConfig{Limit: 1 << 30, QueueLength: 1, QueueWait: time.Second})
	ctx, ticket := memory.NewTicket(c.t.Context(), admit.SessionShare("app", c.user, ""))
	defer ticket.End()
	call := sandbox.Call{Request: &sandbox.Request{}, Timeout: time.Minute, Stdout: io.Discard, Stderr: io.Discard}
	var err error
	if c.in != nil {
		_, err = c.in.Exec(ctx, call)
	}
	kept = c.in != nil && err == nil
	if errors.Is(err, sandbox.ErrSandboxGone) {
		err = c.in.Close()
	}
	if !kept && err == nil {
		if c.in, err = c.pool.Start(ctx, sandbox.StartOptions{Session: true}); err == nil {
			_, err = c.in.Exec(ctx, call)
		}
	}
	if err == nil {
		time.Sleep(time.Second)
		_, err = c.in.Save(ctx)
	}
	if err != nil {
		c.t.Error(err)
	}
	return kept
}

func chats(t *testing.T, pool *Pool, users ...string) (all []*chat) {
	for _, user := range users {
		c := &chat{t: t, pool: pool, user: user}
		c.call()
		all = append(all, c)
	}
	return all
}

func TestTheLongestIdleBoxMakesRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := &fakeProvider{destroyTime: time.Second}
		pool := testPool(t, provider, sandbox.IsolationContainer, sandbox.Boxes{MaxBoxes: 4})
		all := chats(t, pool, "a", "b", "c", "d")
		provider.wantBoxes(t, 4, 4)
		all[0].call()
		chats(t, pool, "e")
		provider.wantBoxes(t, 5, 4)
		if got := []bool{all[0].call(), all[2].call(), all[3].call(), all[1].call()}; !slices.Equal(got, []bool{true, true, true, false}) {
			t.Error("a, c, d and b had kept their boxes:", got)
		}
	})
}

func TestOneUsersManyChatsDoNotPushOutOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := testPool(t, &fakeProvider{}, sandbox.IsolationContainer, sandbox.Boxes{MaxBoxes: 8})
		others := chats(t, pool, "a", "b", "c")
		chats(t, pool, slices.Repeat([]string{"greedy"}, 30)...)
		for _, c := range others {
			if !c.call() {
				t.Error(c.user, "lost its box")
			}
		}
	})
}

func TestABurstOfChatsWaitsForItsBoxes(t *testing.T) {
	for _, boxes := range []int{1, 3, 8} {
		synctest.Test(t, func(t *testing.T) {
			provider := &fakeProvider{}
			pool := testPool(t, provider, sandbox.IsolationContainer, sandbox.Boxes{MaxBoxes: boxes})
			var all sync.WaitGroup
			for i := range 40 {
				all.Go(func() {
					c := &chat{t: t, pool: pool, user: fmt.Sprint(i % 20)}
					for range 3 {
						c.call()
					}
				})
			}
			all.Wait()
			synctest.Wait()
			var made int
			provider.with(func() { made = len(provider.boxes) })
			provider.wantBoxes(t, made, boxes)
		})
	}
}

func TestABoxThatIsLeavingIsWaitedForAndCostsNoSessionItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := &fakeProvider{destroyTime: time.Second}
		pool := testPool(t, provider, sandbox.IsolationContainer, sandbox.Boxes{MaxBoxes: 2})
		idle := chats(t, pool, "a")[0]
		_ = mustStart(t, pool, sandbox.StartOptions{}).Close()
		began := time.Now()
		mustStart(t, pool, sandbox.StartOptions{})
		if waited := time.Since(began); waited != time.Second || !idle.call() {
			t.Errorf("it waited %s, or the idle session lost its box", waited)
		}
	})
}

func TestWithEveryBoxInACallTheWaitEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := testPool(t, &fakeProvider{}, sandbox.IsolationContainer, sandbox.Boxes{MaxBoxes: 4})
		for range 3 {
			mustStart(t, pool, sandbox.StartOptions{Owner: "busy"})
		}
		_, err := pool.Start(t.Context(), sandbox.StartOptions{Owner: "busy"})
		wantRefusal(t, err, sandbox.ReasonCapacity, "waited 2m0s for a box")
		mustStart(t, pool, sandbox.StartOptions{Owner: "other"})
	})
}

func TestHealthFollowsTheProviderWithNoCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := &fakeProvider{createErr: ErrBusy}
		pool := testPool(t, provider, sandbox.IsolationContainer, sandbox.Boxes{MaxBoxes: 4})
		healthy := func(createErr error) bool {
			provider.with(func() { provider.createErr = createErr })
			advance(time.Minute)
			_ = pool.CheckHealth(t.Context())
			synctest.Wait()
			return pool.CheckHealth(t.Context()) == nil
		}
		if _, err := pool.Start(t.Context(), sandbox.StartOptions{}); err == nil || !healthy(ErrUnavailable) {
			t.Error("a full quota made the pool unhealthy")
		}
		if _, err := pool.Start(t.Context(), sandbox.StartOptions{}); err == nil || healthy(ErrUnavailable) || !healthy(nil) {
			t.Error("the pool did not fail and recover")
		}
		provider.wantBoxes(t, 1, 0)
	})
}
