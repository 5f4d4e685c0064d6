// Command plimsolld serves a sandbox provider to authenticated callers. Its code is in internal/daemon.
package main

import (
	"os"

	"github.com/plimsoll-sandbox/plimsoll/internal/daemon"
)

func main() { os.Exit(daemon.Main()) }
