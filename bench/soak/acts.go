package main

import (
	"context"
	"math/rand/v2"
	"strings"
)

// An act is one thing that a caller does. It returns nil if the daemon did just what it should.
type act struct {
	name   string
	weight int
	// least is how many must be seen through for the soak to prove anything.
	least int
	do    func(*caller, context.Context) error
}

var (
	counting   = act{"honest cell in a session", 30, 2 * callerCount, (*caller).count}
	abandoning = act{"abandoned HTTP/2 streams", 0, 0, (*caller).abandonStreams}
)

var commonActs = []act{
	{"honest fresh run", 20, callerCount, (*caller).compute},
	counting,
	{"new session", 1, 1, (*caller).renewSession},
	{"endless loop", 2, 1, endlessLoop.run},
	{"loop that never polls", 1, 1, deafLoop.run},
	{"memory hog", 2, 1, memoryHog.run},
	{"output flood", 2, 1, outputFlood.run},
	{"deep recursion", 2, 1, deepRecursion.run},
	{"cancel", 3, 1, cancelled.run},
	{"slow reader", 2, 1, (*caller).readSlowly},
	{"stampede", 1, 1, (*caller).stampede},
	{"reset HTTP/2 streams", 2, 1, (*caller).resetStreams},
	{"stalled HTTP/2 streams", 2, 1, (*caller).stallStreams},
	{"compression bomb", 2, 1, (*caller).sendBomb},
	{"oversized request", 2, 1, (*caller).sendOversized},
}

var boxActs = []act{
	{"fork bomb", 1, 1, forkBomb.run},
	{"stray process", 2, 1, strayProcess.run},
}

func pick(random *rand.Rand, acts []act) act {
	total := 0
	for _, a := range acts {
		total += a.weight
	}
	i := 0
	for n := random.IntN(total); n >= acts[i].weight; i++ {
		n -= acts[i].weight
	}
	return acts[i]
}

func names(acts []act) string {
	var all []string
	for _, a := range acts {
		all = append(all, a.name)
	}
	return strings.Join(all, ", ")
}
