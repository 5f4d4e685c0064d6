package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/bench/internal/rig"
)

const shownFailures = 20

// A tally counts how the acts ended. It is safe for concurrent use.
type tally struct {
	mu     sync.Mutex
	counts map[string]counts
	// refusals has how long each refusal for capacity took, by its kind.
	refusals map[string][]time.Duration
	failures int
	// firstFailure is said again at the end, since the end of a long log is often all that is read.
	firstFailure error
}

type counts struct{ done, excused, failed int }

// note counts one act as passed, excused or failed, and prints the first few failures.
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
		t.failures++
		if t.firstFailure == nil {
			t.firstFailure = fmt.Errorf("%s: %w", name, err)
		}
		if t.failures <= shownFailures {
			fmt.Printf("%s FAILED %s: %v\n", time.Now().Format(time.TimeOnly), name, err)
		}
	}
	if t.counts == nil {
		t.counts = map[string]counts{}
	}
	t.counts[name] = c
}

// noteIfFailed is note for a step that is not an act, and so counts only if it fails.
func (t *tally) noteIfFailed(step string, err error) {
	if err != nil {
		t.note(step, err)
	}
}

func (t *tally) noteRefusal(kind string, after time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.refusals == nil {
		t.refusals = map[string][]time.Duration{}
	}
	t.refusals[kind] = append(t.refusals[kind], after)
}

// resetCounts forgets the warm-up, apart from its number of failures.
func (t *tally) resetCounts() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts = nil
	t.refusals = nil
}

func (t *tally) failure() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failures > 0 {
		return fmt.Errorf("%d acts failed, first %w", t.failures, t.firstFailure)
	}
	return nil
}

// tooRare returns the acts that have passed or failed fewer times than their minVerdicts.
func (t *tally) tooRare(acts []act) []act {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(acts), func(a act) bool {
		c := t.counts[a.name]
		return c.done+c.failed >= a.minVerdicts
	})
}

func (t *tally) print(acts []act) {
	t.mu.Lock()
	defer t.mu.Unlock()
	fmt.Print("\n| Act | As expected | Refused, or lost to the restart | Failed |\n| --- | --- | --- | --- |\n")
	for _, a := range append(slices.Clone(acts), abandonStreamsAct) {
		c := t.counts[a.name]
		fmt.Printf("| %s | %d | %d | %d |\n", a.name, c.done, c.excused, c.failed)
	}
	fmt.Print("\n| Refused as capacity | Calls | p50 | p99 | Slowest |\n| --- | --- | --- | --- | --- |\n")
	for _, kind := range slices.Sorted(maps.Keys(t.refusals)) {
		times := t.refusals[kind]
		at := func(p int) time.Duration { return rig.Percentile(times, p).Round(100 * time.Microsecond) }
		fmt.Printf("| %s | %d | %s | %s | %s |\n", kind, len(times), at(50), at(99), at(100))
	}
}
