// Package cli is the plimsoll command.
package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/version"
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
	return execute(Command())
}

// Command is plimsoll, with its subcommands.
func Command() *cobra.Command {
	return program("plimsoll", "Run untrusted code in a sandbox, and check its receipt",
		runCommand(), replCommand(), trialCommand(), sessionsCommand(), consoleCommand(), doctorCommand(), callersCommand(), grantsCommand(), mcpCommand())
}

func program(name, short string, commands ...*cobra.Command) *cobra.Command {
	root := &cobra.Command{Use: name, Short: short, Version: version.String(), SilenceUsage: true, SilenceErrors: true}
	root.SetVersionTemplate("{{.Name}} {{.Version}}\n")
	root.Flags().Bool("version", false, "print the version") // Cobra's own would take -v, which elsewhere means --verbose.
	root.AddCommand(commands...)
	completeValues(root)
	return root
}

// flagValues are what a shell offers for a flag, in every command that has it.
var flagValues = map[string][]string{
	"min-isolation": {"process", "container", "kernel", "vm"},
	"language":      {"javascript", "typescript", "python"},
}

func completeValues(cmd *cobra.Command) {
	for name, values := range flagValues {
		// This fails only for a command without the flag, or one that inherits it.
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveKeepOrder))
	}
	for _, sub := range cmd.Commands() {
		completeValues(sub)
	}
}

func execute(root *cobra.Command) int {
	err := root.Execute()
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	fmt.Fprintln(os.Stderr, root.Name()+":", printable(err.Error()))
	if _, refused := sandbox.NotDispatchedReason(err); refused {
		return exitNothingRan
	}
	return exitFailed
}
