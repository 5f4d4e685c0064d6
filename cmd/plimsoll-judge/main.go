//go:build linux

// Command plimsoll-judge runs a trial's simulator in a box. `plimsoll-judge compile` prepares
// an image's simulators, and the supervisor starts it for all else.
package main

import (
	"os"

	"github.com/plimsoll-sandbox/plimsoll/internal/trial/runner"
)

func main() { os.Exit(runner.Main()) }
