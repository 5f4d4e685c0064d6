// Package daemon is plimsolld: it turns settings into a listening server.
package daemon

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	"github.com/plimsoll-sandbox/plimsoll/internal/backends"
	"github.com/plimsoll-sandbox/plimsoll/internal/backends/cluster"
	"github.com/plimsoll-sandbox/plimsoll/internal/console"
	"github.com/plimsoll-sandbox/plimsoll/internal/loopback"
	"github.com/plimsoll-sandbox/plimsoll/internal/settings"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/server"
)

const (
	defaultAddr = "127.0.0.1:8750"
	// At shutdown, calls have drainWait to finish. Those left are interrupted, and have
	// answerWait to say so.
	drainWait  = 20 * time.Second
	answerWait = 5 * time.Second
)

// Run serves until ctx ends.
func Run(ctx context.Context, s *settings.Settings, logger *slog.Logger) error {
	callers, err := authenticator(s, logger)
	if err != nil {
		return err
	}
	httpServer, err := newHTTPServer(s, logger)
	if err != nil {
		return err
	}
	pages, err := consoleHandler(s)
	if err != nil {
		return err
	}
	var grants *broker.Broker
	if s.GrantsFile != "" {
		if grants, err = broker.Load(s.GrantsFile, broker.Config{Logger: logger}); err != nil {
			return fmt.Errorf("PLIMSOLL_GRANTS_FILE: %w", err)
		}
		defer grants.Close()
	}
	store, err := openStore(ctx, s)
	if err != nil {
		return err
	}
	if store != nil {
		defer store.Close()
	}
	notify := func(notice string) { logger.Info(notice) }
	provider, err := backends.Open(ctx, s, backends.Options{Trials: true, OnFetch: notify, OnBuild: notify, Kubernetes: cluster.Open})
	if err != nil {
		return err
	}
	defer provider.Close()
	handler, err := server.New(server.Config{
		Provider:         provider,
		Callers:          callers,
		Broker:           grants,
		AllowedOrigins:   s.AllowedOrigins,
		MinimumIsolation: s.MinimumIsolation,
		ConcurrentRuns:   s.ConcurrentRuns,
		QueueLength:      s.QueueLength,
		QueueWait:        s.QueueWait,
		RunsPerSecond:    s.RunsPerSecond,
		Sessions:         s.SessionsConfig(store),
		DisableSessions:  s.DisableSessions,
		Logger:           logger,
	})
	if err != nil {
		return err
	}
	defer handler.Close()
	httpServer.Handler = console.Mount(pages, handler)

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cmp.Or(s.Addr, defaultAddr))
	if err != nil {
		return fmt.Errorf("PLIMSOLL_ADDR: %w", err)
	}
	announce(logger, s, provider.Describe(), listener.Addr())
	return serve(ctx, httpServer, listener, handler)
}

func newHTTPServer(s *settings.Settings, logger *slog.Logger) (*http.Server, error) {
	httpServer := &http.Server{
		Protocols:         new(http.Protocols),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    32 << 10,
		HTTP2:             &http.HTTP2Config{SendPingTimeout: time.Minute, WriteByteTimeout: 30 * time.Second},
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
	httpServer.Protocols.SetHTTP1(true)
	httpServer.Protocols.SetHTTP2(true)
	httpServer.Protocols.SetUnencryptedHTTP2(true)
	if s.TLSCert != "" {
		certificate, err := tls.LoadX509KeyPair(s.TLSCert, s.TLSKey)
		if err != nil {
			return nil, fmt.Errorf("PLIMSOLL_TLS_CERT and PLIMSOLL_TLS_KEY: %w", err)
		}
		httpServer.TLSConfig = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	}
	return httpServer, nil
}

func announce(logger *slog.Logger, s *settings.Settings, desc sandbox.Description, addr net.Addr) {
	switch {
	case desc.Isolation == sandbox.IsolationNone:
		logger.Warn("SANDBOX_PROVIDER chooses no provider, so every run will be refused")
	case desc.Isolation < s.MinimumIsolation:
		logger.Warn("the provider is below PLIMSOLL_MIN_ISOLATION, so every run will be refused")
	}
	scheme := "https://"
	if s.TLSCert == "" {
		scheme = "http://"
		if host, _, _ := net.SplitHostPort(addr.String()); !loopback.Is(host) {
			logger.Warn("serving plain HTTP beyond loopback: set PLIMSOLL_TLS_CERT and PLIMSOLL_TLS_KEY, or put TLS in front")
		}
	}
	logger.Info("listening", "url", scheme+addr.String(), "provider", desc.Provider, "isolation", desc.Isolation)
}

func serve(ctx context.Context, httpServer *http.Server, listener net.Listener, handler *server.Server) error {
	failed := make(chan error, 1)
	go func() {
		if httpServer.TLSConfig != nil {
			failed <- httpServer.ServeTLS(listener, "", "")
		} else {
			failed <- httpServer.Serve(listener)
		}
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	interrupt := time.AfterFunc(drainWait, func() { _ = handler.Close() })
	defer interrupt.Stop()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainWait+answerWait)
	defer cancel()
	if err := httpServer.Shutdown(ctx); err != nil {
		return errors.Join(fmt.Errorf("draining: %w", err), httpServer.Close())
	}
	return nil
}
