package mcptool

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/loopback"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/callers"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/admit"
)

const (
	endpoint = "/mcp"
	// Only largeAtOnce requests of over smallBytes are held in memory at a time.
	smallBytes  = 64 << 10
	largeAtOnce = 16
	// A conversation runs one call at a time, so more than that and the next would only keep others out.
	largePerSession = 2
	// A request may wait twice, and its body must still be read within the server's ReadTimeout.
	largeWait = 25 * time.Second
)

// HTTPConfig says how to serve streamable HTTP.
type HTTPConfig struct {
	Addr string
	// CallersFile has the tokens that may connect.
	CallersFile string
	// TLSCert and TLSKey are PEM files. Without them, Addr must be loopback unless AllowPlain is set.
	TLSCert, TLSKey string
	AllowPlain      bool
	// IdleTimeout ends a session that has had no request for so long.
	IdleTimeout time.Duration
}

// ListenAndServe serves until ctx ends, and then ends every conversation.
func (s *Server) ListenAndServe(ctx context.Context, config HTTPConfig) error {
	known, err := callers.Read(config.CallersFile)
	if err != nil {
		return err
	}
	listener, scheme, err := listen(ctx, config)
	if err != nil {
		return err
	}
	tokens := &callersFile{path: config.CallersFile, logger: s.config.Logger, file: known}
	server := &http.Server{
		Handler:           s.handler(tokens.verify, config.IdleTimeout),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    32 << 10,
		ErrorLog:          slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelWarn),
	}
	s.config.Logger.Info("listening", "url", scheme+listener.Addr().String()+endpoint)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	s.close()
	// The calls that were interrupted get a moment to say so.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = server.Shutdown(ctx)
	return errors.Join(err, server.Close())
}

func (c *HTTPConfig) check() error {
	host, _, err := net.SplitHostPort(c.Addr)
	switch {
	case err != nil:
		return fmt.Errorf("--http needs a host and a port, such as 127.0.0.1:8751: %w", err)
	case c.TLSCert == "" && !loopback.Is(host) && !c.AllowPlain:
		return errors.New("plain HTTP beyond loopback exposes tokens and code: set PLIMSOLL_TLS_CERT and PLIMSOLL_TLS_KEY, or give --allow-plain-http if TLS is in front")
	}
	return nil
}

func listen(ctx context.Context, config HTTPConfig) (_ net.Listener, scheme string, _ error) {
	if err := config.check(); err != nil {
		return nil, "", err
	}
	if config.TLSCert == "" {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", config.Addr)
		return listener, "http://", err
	}
	certificate, err := tls.LoadX509KeyPair(config.TLSCert, config.TLSKey)
	if err != nil {
		return nil, "", fmt.Errorf("PLIMSOLL_TLS_CERT and PLIMSOLL_TLS_KEY: %w", err)
	}
	listener, err := tls.Listen("tcp", config.Addr, &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12})
	return listener, "https://", err
}

// handler checks the origin and the token before it reads a body. The SDK then checks the Host of
// a request that came over loopback, against DNS rebinding, and who owns the session.
func (s *Server) handler(verify auth.TokenVerifier, idle time.Duration) http.Handler {
	sdk := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.mcp },
		&mcp.StreamableHTTPOptions{SessionTimeout: idle, MaxRequestBodyBytes: maxMessageBytes})
	// There is no GET, since nothing is ever sent but in answer to a request.
	mux := http.NewServeMux()
	mux.Handle("POST "+endpoint, limitLarge(sdk))
	mux.HandleFunc("DELETE "+endpoint, func(w http.ResponseWriter, r *http.Request) {
		// The SDK would wait for a running cell.
		s.end(r.Header.Get("Mcp-Session-Id"), auth.TokenInfoFromContext(r.Context()).UserID)
		sdk.ServeHTTP(w, r)
	})
	return sameOrigin(auth.RequireBearerToken(verify, &auth.RequireBearerTokenOptions{AllowMissingExpiration: true})(mux))
}

func sameOrigin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		if _, host, _ := strings.Cut(origin, "://"); origin != "" && host != r.Host {
			http.Error(w, "pages of other origins may not call this server", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// limitLarge lets small requests pass freely, so that a cancellation never waits behind the calls that it is for.
func limitLarge(next http.Handler) http.Handler {
	own := admit.NewCap("large requests in one conversation", largePerSession, maxWaiting, largeWait)
	shared := admit.NewGate("large requests", largeAtOnce, maxWaiting, largeWait)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start, err := io.ReadAll(io.LimitReader(r.Body, smallBytes+1))
		if err != nil {
			http.Error(w, "the body could not be read", http.StatusBadRequest)
			return
		}
		if len(start) > smallBytes {
			// The session ID is not yet checked, so alone it could name another caller's.
			caller := auth.TokenInfoFromContext(r.Context()).UserID
			release, err := own.Acquire(r.Context(), caller+"\n"+r.Header.Get("Mcp-Session-Id"))
			if err == nil {
				defer release()
				release, err = shared.Acquire(r.Context(), caller)
			}
			if err != nil {
				http.Error(w, err.Error(), http.StatusTooManyRequests)
				return
			}
			defer release()
		}
		r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(start), r.Body))
		next.ServeHTTP(w, r)
	})
}
