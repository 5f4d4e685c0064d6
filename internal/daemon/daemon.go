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

// Run starts every part of the daemon, and serves until ctx ends. What is quick to check comes first, so that
// a bad setting fails before a provider is started.
func Run(ctx context.Context, s *settings.Settings, logger *slog.Logger) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// A hardened daemon starts its provider first, so that a weak tier is listed together with the other
	// missing safeguards.
	var provider *sandbox.Provider
	var err error
	if s.Hardened {
		if provider, err = openHardened(ctx, s); err != nil {
			return err
		}
		defer provider.Close()
	}
	config := server.Config{
		AllowedOrigins:   s.AllowedOrigins,
		MinimumIsolation: s.MinimumIsolation,
		DisableSessions:  s.DisableSessions,
		Logger:           logger,
		ConcurrentRuns:   s.ConcurrentRuns,
		QueueLength:      s.QueueLength,
		QueueWait:        s.QueueWait,
		RunsPerSecond:    s.RunsPerSecond,
		MemoryBytes:      s.MemoryBudget,
		TuneRuntime:      true,
	}
	config.Callers, err = authenticator(s, logger)
	if err != nil {
		return err
	}
	certs, err := openCertificates(ctx, s, logger)
	if err != nil {
		return err
	}
	httpServer := newHTTPServer(certs.tlsConfig, logger)
	pages, err := consoleHandler(s)
	if err != nil {
		return err
	}
	config.Broker, err = openGrants(ctx, s.GrantsFile, logger)
	if err != nil {
		return err
	}
	defer config.Broker.Close()
	store, err := openStore(ctx, s, logger)
	if err != nil {
		return err
	}
	config.Sessions = s.SessionsConfig(store)
	if store != nil {
		defer store.Close()
	}
	if provider == nil {
		notify := func(notice string) { logger.Info(notice) }
		provider, err = backends.Open(ctx, s, backends.Options{
			Trials:     true,
			OnFetch:    notify,
			OnBuild:    notify,
			Kubernetes: cluster.Open,
		})
		if err != nil {
			return err
		}
		defer provider.Close()
	}
	observers, err := startObservers(ctx, s, provider.Describe(), logger)
	defer observers.close()
	if err != nil {
		return err
	}
	config.Provider = provider
	config.OnRun = observers.onRun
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
	defer listener.Close()
	if err := certs.start(ctx, listener); err != nil {
		return err
	}
	return serve(ctx, httpServer, listener, handler)
}

// openGrants returns a broker that follows the grants file. With no file it returns a nil broker, which has no
// grants.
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
