package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/wait"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// unreturned is how much free heap Go may still have to give back when resident memory is read.
const unreturned = 32 << 20

// baseline waits until nothing is being let go of any more, since too high a baseline would hide a leak.
func (s *soak) baseline(ctx context.Context) (usage, error) {
	var last usage
	return s.settle(ctx, func(now usage) error {
		before := last
		if last = now; before == (usage{}) || leaks(now, before, usage{heapMiB: 1, residentMiB: 4}) != nil {
			return errors.New("the daemon does not come to rest")
		}
		return nil
	})
}

// settle measures until the daemon is idle and check passes. After a restart of the engine, dead
// containers wait for a sweep, and the pool for its next try.
func (s *soak) settle(ctx context.Context, check func(usage) error) (now usage, err error) {
	for end := time.Now().Add(patience); ; {
		if now, err = s.measure(ctx); err == nil {
			err = check(now)
		}
		if err == nil || time.Now().After(end) {
			return now, err
		}
		if !wait.For(ctx, 500*time.Millisecond) {
			return now, context.Cause(ctx)
		}
	}
}

func (s *soak) measure(ctx context.Context) (now usage, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := s.collectGarbage(ctx); err != nil {
		return now, err
	}
	for _, c := range s.callers {
		_ = c.client.Close() // It never fails.
	}
	if now[containers], err = s.engine.containers(ctx); err != nil {
		return now, err
	}
	m, err := s.scrape(ctx)
	if err != nil {
		return now, err
	}
	now[goroutines], now[descriptors] = m["go_goroutines"], m["process_open_fds"]
	// The collector's goal is twice what it found alive.
	now[heapMiB], now[residentMiB] = m["go_memstats_next_gc_bytes"]/2>>20, m["process_resident_memory_bytes"]>>20
	switch free := m["go_memstats_heap_idle_bytes"] - m["go_memstats_heap_released_bytes"]; {
	case m["plimsoll_requests_open"] > 0:
		err = fmt.Errorf("%d requests are still open", m["plimsoll_requests_open"])
	case s.engine != nil && now[containers] != poolSize:
		err = fmt.Errorf("there are %d containers, not the pool's %d", now[containers], poolSize)
	case free > unreturned+now[heapMiB]<<20:
		err = fmt.Errorf("%d MiB of free heap have not been given back", free>>20)
	}
	return now, err
}

// collectGarbage makes the collector run until the sync.Pools are empty, which an idle daemon would
// take minutes over. Its requests are read and then refused, before they could keep a pool alive.
func (s *soak) collectGarbage(ctx context.Context) error {
	const cycles, batch = "go_gc_duration_seconds_count", 16
	garbage := make([]byte, 128<<10)
	first, err := s.scrape(ctx)
	for m := first; err == nil && m[cycles] < first[cycles]+3; m, err = s.scrape(ctx) {
		for range batch {
			if err := s.callers[0].postRefused(ctx, post{"unknown", len(garbage), garbage}, sandbox.ReasonUnsupported, "compression"); err != nil {
				return err
			}
		}
	}
	return err
}

var neededSeries = []string{
	"go_goroutines", "go_gc_duration_seconds_count", "go_memstats_next_gc_bytes", "go_memstats_heap_idle_bytes",
	"go_memstats_heap_released_bytes", "process_open_fds", "process_resident_memory_bytes", "plimsoll_requests_open",
}

func (s *soak) scrape(ctx context.Context) (map[string]int, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.daemon.MetricsURL, nil)
	if err != nil {
		return nil, err
	}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	series := map[string]int{}
	lines := bufio.NewScanner(res.Body)
	for lines.Scan() {
		name, text, _ := strings.Cut(lines.Text(), " ")
		if value, err := strconv.ParseFloat(text, 64); err == nil {
			series[name] = int(value)
		}
	}
	for _, name := range neededSeries {
		if _, ok := series[name]; !ok {
			return nil, errors.Join(fmt.Errorf("the metrics lack %s", name), lines.Err())
		}
	}
	return series, lines.Err()
}
