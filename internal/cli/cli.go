// Package cli is the plimsoll command.
package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Exit codes of our own. Any other is the code's.
const (
	exitFailed     = 125
	exitNothingRan = 126
)

// exitCode is the error of a command that has already said all that it has to.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// Main runs the command and returns its exit code.
func Main() int {
	// A short run ends before its first collection would have paid off.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
	return execute(&cobra.Command{Use: "plimsoll", Short: "Run untrusted code in a sandbox, and check its receipt"},
		runCommand(), replCommand(), trialCommand(), sessionsCommand(), consoleCommand(), doctorCommand(), callersCommand(), grantsCommand(), mcpCommand())
}

func execute(root *cobra.Command, commands ...*cobra.Command) int {
	root.SilenceUsage, root.SilenceErrors = true, true
	root.AddCommand(commands...)
	err := root.Execute()
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	fmt.Fprintln(os.Stderr, "plimsoll:", printable(err.Error()))
	if _, refused := sandbox.NotDispatchedReason(err); refused {
		return exitNothingRan
	}
	return exitFailed
}
