// Command bench measures plimsoll beside its peers, and prints the tables of
// docs/performance.md. Run it with `make bench`, or name suites: `make bench BENCH=cpu`.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/bench/internal/rig"
)

type suite struct {
	name string
	run  func(context.Context, *report)
}

var suites = []suite{
	{"latency", latency},
	{"cells", cells},
	{"cpu", cpu},
	{"idle", idle},
	{"stops", stops},
	{"load", load},
	{"broker", brokered},
	{"runc", func(ctx context.Context, r *report) { boxes(ctx, r, "runc") }},
	{"runsc", func(ctx context.Context, r *report) { boxes(ctx, r, "runsc") }},
	{"durable", durable},
	{"trial", trials},
	{"kubernetes", pods},
}

func main() {
	if slices.Contains(os.Args, beAPI) {
		serveAPI()
		return
	}
	r := &report{}
	fmt.Printf("%s, %s/%s, %d cores, Node %s\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(),
		strings.TrimSpace(string(must(rig.Command(context.Background(), "node", "--version").Output()))))
	for _, suite := range suites {
		if len(os.Args) == 1 || slices.Contains(os.Args[1:], suite.name) {
			fmt.Printf("\n| %s | Measured | Beside | Target | Met |\n| --- | --- | --- | --- | --- |\n", suite.name)
			suite.run(context.Background(), r)
		}
	}
	if r.missed > 0 {
		fmt.Printf("\n%d targets missed\n", r.missed)
		os.Exit(1)
	}
}

type report struct{ missed int }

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

func (r *report) ratio(measure string, ours time.Duration, peer string, theirs time.Duration, most float64) {
	ratio := float64(ours) / float64(theirs)
	r.row(measure, fmt.Sprintf("%s (%.3g×)", ms(ours), ratio), fmt.Sprintf("%s: %s", peer, ms(theirs)), fmt.Sprintf("≤ %.3g×", most), ratio <= most)
}

func (r *report) within(measure string, took, most time.Duration) {
	r.row(measure, ms(took), "", "≤ "+ms(most), took <= most)
}

func ms(d time.Duration) string {
	if d >= 100*time.Millisecond {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.3g ms", d.Seconds()*1000)
}

// medians times the steps in turn, so that a noisy moment falls on all of them alike.
func medians(rounds int, steps ...func()) []time.Duration {
	times := make([][]time.Duration, len(steps))
	for round := -1 - rounds/10; round < rounds; round++ {
		for i, step := range steps {
			start := time.Now()
			if step(); round >= 0 {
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

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
