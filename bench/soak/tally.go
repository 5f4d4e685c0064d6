package main

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/bench/internal/rig"
)

const shownFailures = 20

// A tally counts what became of the acts.
type tally struct {
	mu     sync.Mutex
	counts map[string]counts
	// atOnce and queued are how long the refusals as capacity took.
	atOnce, queued []time.Duration
	failures       int
}

type counts struct{ done, excused, failed int }

func (t *tally) note(name string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.counts[name]
	switch {
	case err == nil:
		c.done++
	case errors.Is(err, errExcused):
		c.excused++
	default:
		c.failed++
		if t.failures++; t.failures <= shownFailures {
			fmt.Printf("%s FAILED %s: %v\n", time.Now().Format(time.TimeOnly), name, err)
		}
	}
	if t.counts == nil {
		t.counts = map[string]counts{}
	}
	t.counts[name] = c
}

// fail is for steps that are no act.
func (t *tally) fail(step string, err error) {
	if err != nil {
		t.note(step, err)
	}
}

func (t *tally) refused(after time.Duration, queued bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if queued {
		t.queued = append(t.queued, after)
	} else {
		t.atOnce = append(t.atOnce, after)
	}
}

// restart forgets the warm-up, apart from its failures.
func (t *tally) restart() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts, t.atOnce, t.queued = nil, nil, nil
}

func (t *tally) failure() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failures > 0 {
		return fmt.Errorf("%d acts failed", t.failures)
	}
	return nil
}

// lacking returns the acts that too seldom came to a verdict.
func (t *tally) lacking(acts []act) []act {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(acts), func(a act) bool { return t.counts[a.name].done+t.counts[a.name].failed >= a.least })
}

func (t *tally) print(acts []act) {
	t.mu.Lock()
	defer t.mu.Unlock()
	fmt.Print("\n| Act | As expected | Refused, or lost to the restart | Failed |\n| --- | --- | --- | --- |\n")
	for _, a := range append(slices.Clone(acts), abandoning) {
		c := t.counts[a.name]
		fmt.Printf("| %s | %d | %d | %d |\n", a.name, c.done, c.excused, c.failed)
	}
	fmt.Print("\n| Refused as capacity | Calls | p50 | p99 | Slowest |\n| --- | --- | --- | --- | --- |\n")
	printRefusals("with no room to wait", t.atOnce)
	printRefusals("after the longest wait in the queue", t.queued)
}

func printRefusals(how string, times []time.Duration) {
	if len(times) > 0 {
		at := func(p int) time.Duration { return rig.Percentile(times, p).Round(100 * time.Microsecond) }
		fmt.Printf("| %s | %d | %s | %s | %s |\n", how, len(times), at(50), at(99), at(100))
	}
}
