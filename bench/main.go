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

	"github.com/plimsoll-sandbox/plimsoll/bench/internal/rig"
)

// A suite is one table. Its name selects it on the command line.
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
	{"users", users},
	{"broker", brokered},
	{"runc", func(ctx context.Context, r *report) { boxes(ctx, r, "runc") }},
	{"runsc", func(ctx context.Context, r *report) { boxes(ctx, r, "runsc") }},
	{"gvisor", checkpoints},
	{"pauses", pauses},
	{"durable", durable},
	{"encryption", encryptedCells},
	{"rewind", rewinds},
	{"files", files},
	{"trial", trials},
	{"kubernetes", pods},
}

func main() {
	if slices.Contains(os.Args, serveAPIArg) {
		serveAPI()
		return
	}
	r := &report{}
	nodeVersion := strings.TrimSpace(string(must(rig.Command(context.Background(), "node", "--version").Output())))
	fmt.Printf("%s, %s/%s, %d cores, Node %s\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), nodeVersion)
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

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
