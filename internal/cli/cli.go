// Package cli is the commands plimsoll and plimsoll-attest. Each subcommand has a file of its name. Those that
// run code do so through a [target], which is a daemon or this process.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/version"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// These are the exit codes for a failure of plimsoll itself. Otherwise a run exits with the code of what it
// ran.
const (
	exitFailed     = 125
	exitNothingRan = 126
)

// An exitCode is an error that ends the program with that code, and is not printed. A command returns one when
// it has already said what went wrong.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// Main runs the command and returns its exit code.
func Main() int {
	// Collect garbage less often: most runs end before a collection would have paid off.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
	return execute(Command())
}

// Command is plimsoll, with its subcommands.
func Command() *cobra.Command {
	return rootCommand("plimsoll", "Run untrusted code in a sandbox, and check its receipt",
		runCommand(), replCommand(), trialCommand(), sessionsCommand(), filesCommand(), usageCommand(), consoleCommand(), doctorCommand(), callersCommand(), grantsCommand(),
		packagesCommand(), mcpCommand(), setupCommand(), backupCommand())
}

func rootCommand(name, short string, commands ...*cobra.Command) *cobra.Command {
	root := &cobra.Command{
		Use:           name,
		Short:         short,
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("{{.Name}} {{.Version}}\n")
	// Cobra's own version flag would take -v, which in the subcommands means --verbose.
	root.Flags().Bool("version", false, "print the version")
	root.AddCommand(commands...)
	completeValues(root)
	return root
}

// flagValues are what a shell offers for a flag, in every command that has it.
var flagValues = map[string][]string{
	"min-isolation": {"process", "container", "kernel", "vm"},
	"language":      {"javascript", "typescript", "python"},
}

// completeValues registers the flagValues for shell completion, in a command and all below it.
func completeValues(cmd *cobra.Command) {
	const directive = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	for name, values := range flagValues {
		// This fails only for a command without the flag, or one that inherits it.
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, directive))
	}
	for _, sub := range cmd.Commands() {
		completeValues(sub)
	}
}

// execute runs a program, prints its error, and returns its exit code.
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

// untilSignal returns the command's context, which an interrupt or SIGTERM ends.
func untilSignal(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
}

// notify prints a line for the user on standard error. Pass untrusted text through [printable] first.
func notify(notice string) { fmt.Fprintln(os.Stderr, "plimsoll:", notice) }

// An isolationFlag is a flag whose value is the name of a tier.
type isolationFlag struct{ sandbox.Isolation }

func (f *isolationFlag) Set(name string) error { return f.UnmarshalText([]byte(name)) }
func (*isolationFlag) Type() string            { return "tier" }
