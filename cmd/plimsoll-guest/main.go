//go:build linux

// Command plimsoll-guest is the first process of every box. It speaks to the host on its
// standard input and output.
package main

import (
	"os"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/supervisor"
)

func main() { os.Exit(supervisor.Main()) }
