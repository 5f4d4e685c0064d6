// Command plimsoll-attest signs, verifies and replays calls. It is a program of its own so that the daemon
// never holds a signing key. Its code is in internal/cli.
package main

import (
	"os"

	"github.com/plimsoll-sandbox/plimsoll/internal/cli"
)

func main() { os.Exit(cli.AttestMain()) }
