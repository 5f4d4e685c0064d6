// Package daemon is plimsolld: it turns settings into a listening server.
package daemon

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/backends"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/backends/cluster"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/reload"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
	"github.com/plimsoll-sandbox/plimsoll/internal/daemon/console"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/server"
)

// Run serves until ctx ends.
func Run(ctx context.Context, s *settings.Settings, logger *slog.Logger) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// A hardened daemon needs its provider first, so that the tier is in the one list of what is missing.
	var provider *sandbox.Provider
	var err error
	if s.Hardened {
		if provider, err = openHardened(ctx, s); err != nil {
			return err
		}
		defer provider.Close()
	}
	config := server.Config{
		AllowedOrigins: s.AllowedOrigins, MinimumIsolation: s.MinimumIsolation, DisableSessions: s.DisableSessions, Logger: logger,
		ConcurrentRuns: s.ConcurrentRuns, QueueLength: s.QueueLength, QueueWait: s.QueueWait, RunsPerSecond: s.RunsPerSecond,
	}
	if config.Callers, err = authenticator(s, logger); err != nil {
		return err
	}
	httpServer, err := newHTTPServer(ctx, s, logger)
	if err != nil {
		return err
	}
	pages, err := consoleHandler(s)
	if err != nil {
		return err
	}
	if config.Broker, err = openGrants(ctx, s.GrantsFile, logger); err != nil {
		return err
	}
	defer config.Broker.Close()
	store, err := openStore(ctx, s)
	if err != nil {
		return err
	}
	if config.Sessions = s.SessionsConfig(store); store != nil {
		defer store.Close()
	}
	if provider == nil {
		notify := func(notice string) { logger.Info(notice) }
		if provider, err = backends.Open(ctx, s, backends.Options{Trials: true, OnFetch: notify, OnBuild: notify, Kubernetes: cluster.Open}); err != nil {
			return err
		}
		defer provider.Close()
	}
	observers, err := startObservers(ctx, s, provider.Describe(), logger)
	defer observers.close()
	if err != nil {
		return err
	}
	config.Provider, config.OnRun = provider, observers.onRun
	handler, err := server.New(config)
	if err != nil {
		return err
	}
	defer handler.Close()
	httpServer.Handler = console.Mount(pages, observers.wrap(handler))

	listener, err := listen(ctx, s, provider.Describe(), logger)
	if err != nil {
		return err
	}
	return serve(ctx, httpServer, listener, handler)
}

// openGrants returns nil, which has no grants, if there is no file.
func openGrants(ctx context.Context, path string, logger *slog.Logger) (grants *broker.Broker, _ error) {
	if path == "" {
		return grants, nil
	}
	grants, _ = broker.New(broker.Config{Logger: logger}) // With no grants, it cannot fail.
	load := func() error { return grants.Reload(path) }
	if err := reload.Follow(ctx, logger, "grants", load, path); err != nil {
		return nil, fmt.Errorf("PLIMSOLL_GRANTS_FILE: %w", err)
	}
	return grants, nil
}
