// Command plimsoll runs code in a sandbox and manages a daemon's callers.
package main

import (
	"os"

	"github.com/plimsoll-sandbox/plimsoll/internal/cli"
)

func main() { os.Exit(cli.Main()) }
