package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/loopback"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/server"
)

const (
	// At shutdown, running calls have drainWait to finish. Any that are left are then interrupted, and have
	// answerWait to tell their clients.
	drainWait  = 20 * time.Second
	answerWait = 5 * time.Second
)

// newHTTPServer returns a server that has no handler yet. With a nil tlsConfig it serves plain HTTP.
func newHTTPServer(tlsConfig *tls.Config, logger *slog.Logger) *http.Server {
	httpServer := &http.Server{
		TLSConfig:         tlsConfig,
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
	return httpServer
}

// listen opens the daemon's port, and warns of settings that are allowed but probably unintended.
func listen(ctx context.Context, s *settings.Settings, desc sandbox.Description, logger *slog.Logger) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.ListenAddr())
	if err != nil {
		return nil, fmt.Errorf("PLIMSOLL_ADDR: %w", err)
	}
	switch {
	case desc.Isolation == sandbox.IsolationNone:
		logger.Warn("SANDBOX_PROVIDER chooses no provider, so every run will be refused")
	case check.Floor(&desc, s.MinimumIsolation) != nil:
		logger.Warn("the provider is below PLIMSOLL_MIN_ISOLATION, so every run will be refused")
	}
	scheme := "https://"
	addr := listener.Addr().String()
	if !s.HasTLS() {
		scheme = "http://"
		if host, _, _ := net.SplitHostPort(addr); !loopback.Is(host) {
			logger.Warn("serving plain HTTP beyond loopback: set PLIMSOLL_TLS_CERT and PLIMSOLL_TLS_KEY, or PLIMSOLL_ACME_DOMAIN, or put TLS in front")
		}
	}
	logger.Info("listening", "url", scheme+addr, "provider", desc.Provider, "isolation", desc.Isolation)
	return listener, nil
}

// serve answers requests until ctx ends, and then lets the running calls finish.
func serve(ctx context.Context, httpServer *http.Server, listener net.Listener, handler *server.Server) error {
	// Shutdown waits only for open connections, but a session's call goes on after its client has gone. So
	// each request holds a read lock on handling, and taking the write lock waits for them all.
	var handling sync.RWMutex
	inner := httpServer.Handler
	httpServer.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handling.RLock()
		defer handling.RUnlock()
		inner.ServeHTTP(w, r)
	})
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
	handling.Lock()
	defer handling.Unlock()
	return nil
}
