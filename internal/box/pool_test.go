package box

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// advance moves the fake clock, and waits until all that was due has happened.
func advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestThePoolFillsAndRefills(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := &fakeProvider{}
		pool := testPool(t, provider, sandbox.IsolationContainer, sandbox.Boxes{PoolSize: 2, MaxBoxes: 8})
		advance(time.Minute)
		provider.wantBoxes(t, 2, 2)

		mustStart(t, pool, sandbox.StartOptions{})
		synctest.Wait()
		provider.wantBoxes(t, 2, 2) // It took a ready box, and the refill waits.
		advance(time.Minute)
		provider.wantBoxes(t, 3, 3)
	})
}

func TestThePoolReplacesAReadyBoxThatEndsOrGrowsOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := &fakeProvider{}
		testPool(t, provider, sandbox.IsolationContainer, sandbox.Boxes{PoolSize: 1, MaxBoxes: 8})
		advance(time.Minute)
		provider.with(func() { _ = provider.boxes[0].stream.Close() })
		advance(time.Minute)
		provider.wantBoxes(t, 2, 1)
		advance(maxReadyAge)
		provider.wantBoxes(t, 3, 1)
	})
}

func TestEachBoxIsUsedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := &fakeProvider{}
		pool := testPool(t, provider, sandbox.IsolationContainer, sandbox.Boxes{PoolSize: 1, MaxBoxes: 8})
		var used []string
		for i := range 6 {
			if i%2 == 0 {
				advance(time.Minute) // Every other run finds a box ready.
			}
			in := mustStart(t, pool, sandbox.StartOptions{})
			name := mustRunCell(t, in)
			if slices.Contains(used, name) {
				t.Fatalf("%s was used twice", name)
			}
			used = append(used, name)
			_ = in.Close()
		}
		advance(time.Minute)
		provider.wantBoxes(t, 7, 1)
	})
}

func TestThePoolBacksOffWhileTheProviderFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := &fakeProvider{createErr: ErrUnavailable}
		testPool(t, provider, sandbox.IsolationContainer, sandbox.Boxes{PoolSize: 1, MaxBoxes: 8})
		advance(100 * time.Second)
		var waits []float64
		provider.with(func() {
			for i := 1; i < len(provider.attempts); i++ {
				waits = append(waits, provider.attempts[i].Sub(provider.attempts[i-1]).Seconds())
			}
			provider.createErr = nil
		})
		if want := []float64{1, 2, 4, 8, 16, 30, 30}; !slices.Equal(waits, want) {
			t.Errorf("it waited %v seconds, want %v", waits, want)
		}
		advance(time.Minute)
		provider.wantBoxes(t, 1, 1)
	})
}

func TestAProvidersFailureIsARefusalAndCostsNoBox(t *testing.T) {
	for failure, reason := range map[error]sandbox.Reason{
		ErrBusy:                sandbox.ReasonCapacity,
		ErrUnavailable:         sandbox.ReasonEnvironment,
		errors.New("no image"): sandbox.ReasonEnvironment,
	} {
		synctest.Test(t, func(t *testing.T) {
			provider := &fakeProvider{createErr: failure}
			pool := testPool(t, provider, sandbox.IsolationContainer, sandbox.Boxes{MaxBoxes: 1})
			_, err := pool.Start(t.Context(), sandbox.StartOptions{})
			wantRefusal(t, err, reason, failure.Error())
			synctest.Wait()
			provider.with(func() { provider.createErr = nil })
			mustStart(t, pool, sandbox.StartOptions{})
		})
	}
}

func TestABoxThatDoesNotStartIsDestroyedAndQuoted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := &fakeProvider{tamper: func(_, _, last *protocol.Message) { last.Kind = protocol.Stdout }}
		pool := testPool(t, provider, sandbox.IsolationContainer, sandbox.Boxes{MaxBoxes: 1})
		_, err := pool.Start(t.Context(), sandbox.StartOptions{})
		wantRefusal(t, err, sandbox.ReasonEnvironment, "it broke")
		provider.wantBoxes(t, 1, 0)
	})
}

func TestTheKernelTierRefusesANewBoxThatIsNotOnGVisor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := &fakeProvider{kernel: gVisorKernel}
		pool := testPool(t, provider, sandbox.IsolationKernel, sandbox.Boxes{PoolSize: 1, MaxBoxes: 8})
		advance(time.Minute)
		provider.with(func() { provider.kernel = linuxKernel })
		mustStart(t, pool, sandbox.StartOptions{})

		advance(2 * refillDelay)
		provider.wantBoxes(t, 2, 1) // The refill made one, and would not keep it.
		_, err := pool.Start(t.Context(), sandbox.StartOptions{})
		wantRefusal(t, err, sandbox.ReasonEnvironment, "does not run on gVisor")
		provider.wantBoxes(t, 3, 1)
	})
}

func TestCloseWaitsUntilEveryBoxIsDestroyed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := &fakeProvider{destroyTime: time.Second}
		pool := testPool(t, provider, sandbox.IsolationContainer, sandbox.Boxes{PoolSize: 2, MaxBoxes: 8})
		fresh := mustStart(t, pool, sandbox.StartOptions{})
		mustStart(t, pool, sandbox.StartOptions{Session: true, Linger: time.Hour})
		advance(time.Minute)
		provider.wantBoxes(t, 4, 4)

		pool.Close()
		provider.wantBoxes(t, 4, 0)
		_, err := pool.Start(t.Context(), sandbox.StartOptions{})
		wantRefusal(t, err, sandbox.ReasonEnvironment, "closed")
		_, err = runCell(t, fresh)
		wantRefusal(t, err, sandbox.ReasonEnvironment, "closed")
	})
}
