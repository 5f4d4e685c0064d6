package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/bench/internal/rig"
	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// defaultQueue is the default of the daemon's PLIMSOLL_QUEUE_LENGTH.
const defaultQueue = 256

// load measures a wasm daemon with default settings, so sessions are stored and each run is logged.
func load(ctx context.Context, r *report) {
	d := startDaemon(ctx)
	defer d.stop()
	for _, clients := range []int{1, 16, 256} {
		throughput(ctx, r, d, clients)
	}
	slots := must(d.a.Describe(ctx)).ConcurrentRuns
	fairness(ctx, r, d, slots)
	overload(ctx, r, slots)
}

// A sample holds the time of each call made during one or more periods, and the total length of those
// periods.
type sample struct {
	times []time.Duration
	spent time.Duration
}

// add measures one more period. Each step is repeated without a pause, in a goroutine of its own.
func (s *sample) add(length time.Duration, steps ...func()) {
	times := make([][]time.Duration, len(steps))
	began := time.Now()
	var all sync.WaitGroup
	for i, step := range steps {
		all.Go(func() {
			for start := time.Now(); start.Sub(began) < length; start = time.Now() {
				step()
				times[i] = append(times[i], time.Since(start))
			}
		})
	}
	all.Wait()
	s.spent += time.Since(began)
	s.times = append(s.times, slices.Concat(times...)...)
}

func (s *sample) rate() float64 { return float64(len(s.times)) / s.spent.Seconds() }

func (s *sample) String() string {
	return fmt.Sprintf("%.0f a second, %s", s.rate(), formatPercentiles(s.times))
}

// throughput measures the rate of three kinds of call, with that many clients at once: Describe, which does
// no work, fresh runs, and cells in a session.
func throughput(ctx context.Context, r *report, d *daemon, clients int) {
	var steps [3][]func()
	for range clients {
		session := d.sessionWith(ctx, hello)
		defer func() { must(0, session.Close(ctx)) }()
		steps[0] = append(steps[0], func() { must(d.a.Describe(ctx)) })
		steps[1] = append(steps[1], runStep(ctx, d.a.Sandbox, js(hello)))
		steps[2] = append(steps[2], runStep(ctx, session, js(hello)))
	}
	// After a warm-up, the kinds alternate, so that noise on the machine affects all of them alike.
	var samples [3]sample
	for i := range steps {
		new(sample).add(200*time.Millisecond, steps[i]...)
	}
	for range 4 {
		for i := range steps {
			samples[i].add(600*time.Millisecond, steps[i]...)
		}
	}
	empty := &samples[0]
	fresh := &samples[1]
	warm := &samples[2]
	suffix := fmt.Sprintf(", %d at once", clients)
	ratio := fresh.rate() / empty.rate()
	r.info("Empty calls"+suffix, empty.String(), "")
	r.row("Fresh runs"+suffix, fresh.String(), fmt.Sprintf("%.2f× the rate of empty calls", ratio), "≥ 0.3×", ratio >= 0.3)
	r.info("Warm cells, stored"+suffix, warm.String(), "")
}

// fillSlots keeps count endless loops running or queued until stop is called. The channel full is closed
// when the daemon first refuses one.
func fillSlots(ctx context.Context, c *client.Client, count int) (full <-chan struct{}, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	refused := make(chan struct{})
	refuse := sync.OnceFunc(func() { close(refused) })
	var all sync.WaitGroup
	for range count {
		all.Go(func() {
			for ctx.Err() == nil {
				if _, err := c.Sandbox.Run(ctx, js("for (;;);")); err != nil && ctx.Err() == nil {
					mustBeCapacity(err)
					refuse()
					time.Sleep(10 * time.Millisecond)
				}
			}
		})
	}
	return refused, func() {
		cancel()
		all.Wait()
	}
}

// mustBeCapacity panics unless err is a refusal for lack of capacity.
func mustBeCapacity(err error) {
	if reason, _ := sandbox.NotDispatchedReason(err); reason != sandbox.ReasonCapacity {
		panic(fmt.Sprintf("overload gave %v", err))
	}
}

// fairness measures one caller's cells while another caller tries to take every slot.
func fairness(ctx context.Context, r *report, d *daemon, slots int) {
	cell := runStep(ctx, must(d.b.OpenSession(ctx, client.SessionOptions{})), js(hello))
	cell()
	alone := timeWithPauses(300, cell)
	_, stop := fillSlots(ctx, d.a, slots)
	defer stop()
	time.Sleep(300 * time.Millisecond)
	beside := timeWithPauses(600, cell)
	r.row("Warm cell, while another caller loops in every slot that it can get", formatPercentiles(beside), "alone: "+formatPercentiles(alone),
		"p99 < 25 ms", rig.Percentile(beside, 99) < 25*time.Millisecond)
}

// overload measures how quickly a call is refused when the caller's queue is full. The queue wait and the
// timeout are long, because a call that ended would free a place for a call that should be refused.
func overload(ctx context.Context, r *report, slots int) {
	d := startDaemon(ctx, "PLIMSOLL_QUEUE_WAIT=5m", "PLIMSOLL_DEFAULT_TIMEOUT=5m")
	defer d.stop()
	full, stop := fillSlots(ctx, d.a, slots+defaultQueue+1)
	defer stop()
	<-full
	times := timeWithPauses(100, func() {
		_, err := d.a.Sandbox.Run(ctx, js(hello))
		mustBeCapacity(err)
	})
	r.row("Refusal as `capacity`, with the caller's slots looping and its queue full", formatPercentiles(times), "",
		"p99 ≤ 100 ms", rig.Percentile(times, 99) <= 100*time.Millisecond)
}
