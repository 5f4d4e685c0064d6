// Command plimsoll runs code in a sandbox, in its own process or on a daemon, and manages a daemon's callers,
// grants and sessions. Its code is in internal/cli.
package main

import (
	"os"

	"github.com/plimsoll-sandbox/plimsoll/internal/cli"
)

func main() { os.Exit(cli.Main()) }
