package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/version"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
)

const usage = `plimsolld runs untrusted code for its callers. It takes only --help and --version:
these environment variables configure it.
`

// Main runs the command and returns its exit code.
func Main() int {
	if args := os.Args[1:]; len(args) > 0 {
		help := usage + settings.Help(settings.Provider, settings.Docker, settings.Kubernetes, settings.E2B, settings.Boxes, settings.Limits, settings.Daemon, settings.Sessions)
		if slices.Contains([]string{"-h", "-help", "--help", "help"}, args[0]) {
			fmt.Print(help)
			return 0
		}
		if args[0] == "--version" {
			fmt.Println("plimsolld", version.String())
			return 0
		}
		fmt.Fprintf(os.Stderr, "plimsolld: unknown argument %q: see plimsolld --help\n", args[0])
		return 2
	}
	s, err := settings.Load(os.Getenv)
	if err == nil {
		logger, flush := newLogger(s)
		for _, name := range settings.Unknown(os.Environ()) {
			logger.Warn("this variable is not a setting and has no effect: see plimsolld --help", "name", name)
		}
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop) // A second signal ends the process at once.
		err = Run(ctx, s, logger)
		flush()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "plimsolld:", err)
		return 1
	}
	return 0
}

func newLogger(s *settings.Settings) (logger *slog.Logger, flush func()) {
	queue := newLogQueue(os.Stderr, func(lines int) { logger.Error("the log was not read in time, so lines were dropped", "lines", lines) })
	options := &slog.HandlerOptions{Level: s.LogLevel}
	if logger = slog.New(slog.NewTextHandler(queue, options)); s.LogFormat == "json" {
		logger = slog.New(slog.NewJSONHandler(queue, options))
	}
	return logger, queue.flush
}
