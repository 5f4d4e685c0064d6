package rig

import (
	"slices"
	"time"
)

// Percentile returns the least of times that p percent of them do not exceed. It sorts
// times, which must not be empty.
func Percentile(times []time.Duration, p int) time.Duration {
	slices.Sort(times)
	return times[(len(times)*p+99)/100-1]
}
