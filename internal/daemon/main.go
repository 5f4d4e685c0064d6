package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/version"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
)

const usage = `plimsolld runs untrusted code for its callers. It takes only --help and --version:
these environment variables configure it.
`

// Main runs the command and returns its exit code.
func Main() int {
	if len(os.Args) > 1 {
		return answerArgument(os.Args[1])
	}
	if err := runFromEnv(); err != nil {
		fmt.Fprintln(os.Stderr, "plimsolld:", err)
		return 1
	}
	return 0
}

// answerArgument handles --help and --version, and returns the exit code.
func answerArgument(arg string) int {
	switch arg {
	case "-h", "-help", "--help", "help":
		fmt.Print(usage + settings.Help(
			settings.Provider, settings.GVisor, settings.Docker, settings.Kubernetes, settings.E2B,
			settings.Boxes, settings.Limits, settings.Daemon, settings.Sessions,
		))
		return 0
	case "--version":
		fmt.Println("plimsolld", version.String())
		return 0
	default:
		fmt.Fprintf(os.Stderr, "plimsolld: unknown argument %q: see plimsolld --help\n", arg)
		return 2
	}
}

// runFromEnv serves with the environment's settings, until a signal comes.
func runFromEnv() error {
	s, err := settings.FromEnv()
	if err != nil {
		return err
	}
	logger, flush := newLogger(s)
	for _, name := range settings.Unknown(os.Environ()) {
		logger.Warn("this variable is not a setting and has no effect: see plimsolld --help", "name", name)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	err = Run(ctx, s, logger)
	flush()
	return err
}

// newLogger returns a logger that writes to standard error through a [logQueue].
func newLogger(s *settings.Settings) (logger *slog.Logger, flush func()) {
	queue := newLogQueue(os.Stderr, func(lines int) {
		logger.Error("the log was not read in time, so lines were dropped", "lines", lines)
	})
	options := &slog.HandlerOptions{Level: s.LogLevel}
	if s.LogFormat == "json" {
		logger = slog.New(slog.NewJSONHandler(queue, options))
	} else {
		logger = slog.New(slog.NewTextHandler(queue, options))
	}
	return logger, queue.flush
}
