// Command plimsoll-attest signs, verifies and replays calls, apart from the daemon.
package main

import (
	"os"

	"github.com/plimsoll-sandbox/plimsoll/internal/cli"
)

func main() { os.Exit(cli.AttestMain()) }
