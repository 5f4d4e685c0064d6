package main

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/bench/internal/rig"
)

// medians returns the median time of each step. The steps alternate, so that noise on the machine affects
// all of them alike.
func medians(rounds int, steps ...func()) []time.Duration {
	times := make([][]time.Duration, len(steps))
	// The negative rounds are a warm-up, and their times are not kept.
	for round := -1 - rounds/10; round < rounds; round++ {
		for i, step := range steps {
			start := time.Now()
			step()
			if round >= 0 {
				times[i] = append(times[i], time.Since(start))
			}
		}
	}
	result := make([]time.Duration, len(steps))
	for i := range times {
		slices.Sort(times[i])
		result[i] = times[i][rounds/2]
	}
	return result
}

// timePeer returns the median time, of count runs, that another JavaScript sandbox takes to run source in a
// fresh VM. The names are those in bench/peers/peers.js.
func timePeer(ctx context.Context, name string, count int, source string) time.Duration {
	out := must(rig.Command(ctx, "node", "bench/peers/peers.js", name, strconv.Itoa(count), source).Output())
	return time.Duration(must(strconv.ParseFloat(strings.TrimSpace(string(out)), 64)) * float64(time.Millisecond))
}

// medianFromPool returns the median time of a call that finds a box ready. It lets the pool refill before
// each call.
func medianFromPool(runtime string, call func()) time.Duration {
	var times []time.Duration
	for range 7 {
		time.Sleep(refillTime[runtime])
		start := time.Now()
		call()
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	return times[len(times)/2]
}

// refillTime is, for each runtime, long enough for the pool to replace a box and for the machine to be
// quiet again.
var refillTime = map[string]time.Duration{
	"runc":       1200 * time.Millisecond,
	"runsc":      2500 * time.Millisecond,
	"kubernetes": 4 * time.Second,
}

// timeWithPauses times count calls of step. It pauses before each, so that the call finds the daemon busy
// with other work.
func timeWithPauses(count int, step func()) (times []time.Duration) {
	for range count {
		time.Sleep(2 * time.Millisecond)
		start := time.Now()
		step()
		times = append(times, time.Since(start))
	}
	return times
}
