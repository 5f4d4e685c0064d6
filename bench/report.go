package main

import (
	"fmt"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/bench/internal/rig"
)

// A report prints the rows of Markdown tables, and counts the targets that were missed.
type report struct{ missed int }

// row prints one row. Beside is a figure to compare with. If target is empty, met is ignored.
func (r *report) row(measure, measured, beside, target string, met bool) {
	verdict := "yes"
	if target == "" {
		verdict = ""
	} else if !met {
		verdict = "**no**"
		r.missed++
	}
	fmt.Printf("| %s | %s | %s | %s | %s |\n", measure, measured, beside, target, verdict)
}

// ratio prints a row whose target is that ours is at most maxRatio times theirs.
func (r *report) ratio(measure string, ours time.Duration, peer string, theirs time.Duration, maxRatio float64) {
	ratio := float64(ours) / float64(theirs)
	measured := fmt.Sprintf("%s (%.3g×)", formatMillis(ours), ratio)
	beside := fmt.Sprintf("%s: %s", peer, formatMillis(theirs))
	r.row(measure, measured, beside, fmt.Sprintf("≤ %.3g×", maxRatio), ratio <= maxRatio)
}

// within prints a row whose target is a time limit.
func (r *report) within(measure string, took, limit time.Duration) {
	r.row(measure, formatMillis(took), "", "≤ "+formatMillis(limit), took <= limit)
}

// info prints a row that has no target.
func (r *report) info(measure, measured, beside string) {
	r.row(measure, measured, beside, "", true)
}

func formatMillis(d time.Duration) string {
	if d >= 100*time.Millisecond {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.3g ms", d.Seconds()*1000)
}

func formatPercentiles(times []time.Duration) string {
	return fmt.Sprintf("p50 %s, p99 %s", formatMillis(rig.Percentile(times, 50)), formatMillis(rig.Percentile(times, 99)))
}
