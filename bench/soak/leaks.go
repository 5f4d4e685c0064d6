package main

import (
	"errors"
	"fmt"
	"runtime"
)

// usage is what a daemon at rest holds.
type usage [5]int

const (
	goroutines = iota
	descriptors
	heapMiB
	residentMiB
	containers
)

var usageNames = [len(usage{})]string{"goroutines", "descriptors", "MiB of live heap", "MiB resident", "containers"}

// slack is room for the daemon's bounded caches, which the warm-up need not have filled.
func (s *soak) slack() usage {
	// A parser's helper has two pipes and a handle, and a connection to the engine two goroutines.
	idleParsers, idleEngineConnections := 2*runtime.NumCPU(), 16
	slack := usage{goroutines: 2, descriptors: 4, heapMiB: 8, residentMiB: 64}
	if s.engine == nil {
		slack[descriptors] += 3 * idleParsers
	} else {
		slack[descriptors] += idleEngineConnections
		slack[goroutines] += 2 * idleEngineConnections
	}
	return slack
}

func leaks(before, after, slack usage) (err error) {
	for i, name := range usageNames {
		if after[i] > before[i]+slack[i] {
			err = errors.Join(err, fmt.Errorf("a leak: %d %s, up from %d", after[i], name, before[i]))
		}
	}
	return err
}

func printUsage(before, after usage) {
	fmt.Print("\n| At rest | After the warm-up | At the end |\n| --- | --- | --- |\n")
	for i, name := range usageNames {
		fmt.Printf("| %s | %d | %d |\n", name, before[i], after[i])
	}
	fmt.Println()
}
