//go:build linux

// Command plimsoll-judge runs a trial's simulator in a box. An image's build runs `plimsoll-judge
// compile` to prepare its simulators. The other subcommands are for the supervisor.
package main

import (
	"os"

	"github.com/plimsoll-sandbox/plimsoll/internal/trial/runner"
)

func main() { os.Exit(runner.Main()) }
