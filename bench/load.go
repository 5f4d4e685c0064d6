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

// defaultQueue is the daemon's PLIMSOLL_QUEUE_LENGTH.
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

// A sample is the calls of some stretches of time.
type sample struct {
	times []time.Duration
	spent time.Duration
}

// add runs each step back to back, in a goroutine of its own.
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
	return fmt.Sprintf("%.0f a second, %s", s.rate(), spread(s.times))
}

func spread(times []time.Duration) string {
	return fmt.Sprintf("p50 %s, p99 %s", ms(rig.Percentile(times, 50)), ms(rig.Percentile(times, 99)))
}

func throughput(ctx context.Context, r *report, d *daemon, clients int) {
	var steps [3][]func()
	for range clients {
		session := d.sessionWith(ctx, hello)
		defer func() { must(0, session.Close(ctx)) }()
		steps[0] = append(steps[0], func() { must(d.a.Describe(ctx)) })
		steps[1] = append(steps[1], succeed(ctx, d.a.Sandbox, js(hello)))
		steps[2] = append(steps[2], succeed(ctx, session, js(hello)))
	}
	// The kinds take turns, so that a noisy moment falls on all of them alike.
	var samples [3]sample
	for i := range steps {
		new(sample).add(200*time.Millisecond, steps[i]...)
	}
	for range 4 {
		for i := range steps {
			samples[i].add(600*time.Millisecond, steps[i]...)
		}
	}
	empty, fresh, warm := &samples[0], &samples[1], &samples[2]
	at := fmt.Sprintf(", %d at once", clients)
	ratio := fresh.rate() / empty.rate()
	r.row("Empty calls"+at, empty.String(), "", "", true)
	r.row("Fresh runs"+at, fresh.String(), fmt.Sprintf("%.2f× the rate of empty calls", ratio), "≥ 0.3×", ratio >= 0.3)
	r.row("Warm cells, stored"+at, warm.String(), "", "", true)
}

// burn keeps count endless loops running or waiting, until stop. Full is closed at the first refusal.
func burn(ctx context.Context, c *client.Client, count int) (full <-chan struct{}, stop func()) {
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

func mustBeCapacity(err error) {
	if reason, _ := sandbox.NotDispatchedReason(err); reason != sandbox.ReasonCapacity {
		panic(fmt.Sprintf("overload gave %v", err))
	}
}

// spaced pauses between calls, so that each finds the daemon busy with other things.
func spaced(count int, step func()) (times []time.Duration) {
	for range count {
		time.Sleep(2 * time.Millisecond)
		start := time.Now()
		step()
		times = append(times, time.Since(start))
	}
	return times
}

func fairness(ctx context.Context, r *report, d *daemon, slots int) {
	cell := succeed(ctx, must(d.b.OpenSession(ctx, client.SessionOptions{})), js(hello))
	cell()
	alone := spaced(300, cell)
	_, stop := burn(ctx, d.a, slots)
	defer stop()
	time.Sleep(300 * time.Millisecond)
	beside := spaced(600, cell)
	r.row("Warm cell, while another caller loops in every slot that it can get", spread(beside), "alone: "+spread(alone),
		"p99 < 25 ms", rig.Percentile(beside, 99) < 25*time.Millisecond)
}

// overload lets calls wait and run for long, since one that left would give its place in the queue to a probe.
func overload(ctx context.Context, r *report, slots int) {
	d := startDaemon(ctx, "PLIMSOLL_QUEUE_WAIT=5m", "PLIMSOLL_DEFAULT_TIMEOUT=5m")
	defer d.stop()
	full, stop := burn(ctx, d.a, slots+defaultQueue+1)
	defer stop()
	<-full
	times := spaced(100, func() {
		_, err := d.a.Sandbox.Run(ctx, js(hello))
		mustBeCapacity(err)
	})
	r.row("Refusal as `capacity`, with the caller's slots looping and its queue full", spread(times), "",
		"p99 ≤ 100 ms", rig.Percentile(times, 99) <= 100*time.Millisecond)
}
