package mcptool

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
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

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/loopback"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/reload"
)

// This file is the streamable HTTP transport: the listener, and the checks that a request passes before the
// SDK sees it.

const (
	endpoint = "/mcp"
	// A request of over smallBytes is large. Only largeAtOnce large requests are held in memory at a time.
	smallBytes  = 64 << 10
	largeAtOnce = 16
	// A conversation runs one call at a time. It may hold a slot for that call and one for the next: any more
	// would only keep other conversations out.
	largePerSession = 2
	// largeWait bounds each of a large request's two waits, for its conversation's slot and for a shared one.
	// Both must leave time to read the body within the server's ReadTimeout.
	largeWait = 25 * time.Second
)

// HTTPConfig says how to serve streamable HTTP.
type HTTPConfig struct {
	// Addr is the host and port to listen on.
	Addr string
	// CallersFile has the tokens that may connect. A change applies from the next request.
	CallersFile string
	// TLSCert and TLSKey are PEM files, which are loaded again when they change.
	TLSCert, TLSKey string
	// AllowPlain lets Addr be other than loopback when there is no TLS.
	AllowPlain bool
	// IdleTimeout ends a session that has had no request for so long.
	IdleTimeout time.Duration
}

// ListenAndServe serves until ctx ends, and then interrupts every call.
func (s *Server) ListenAndServe(ctx context.Context, config HTTPConfig) error {
	ctx, stopReloading := context.WithCancel(ctx)
	defer stopReloading()
	callers, err := reload.WatchCallers(s.config.Logger, config.CallersFile)
	if err != nil {
		return err
	}
	listener, scheme, err := listen(ctx, s.config.Logger, config)
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler:           s.handler(tokenVerifier(callers), config.IdleTimeout),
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

// listen opens the port. With TLS, the certificate follows its files until ctx ends.
func listen(ctx context.Context, logger *slog.Logger, config HTTPConfig) (_ net.Listener, scheme string, _ error) {
	if err := config.check(); err != nil {
		return nil, "", err
	}
	if config.TLSCert == "" {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", config.Addr)
		return listener, "http://", err
	}
	tlsConfig, err := reload.TLSConfig(ctx, logger, config.TLSCert, config.TLSKey)
	if err != nil {
		return nil, "", err
	}
	listener, err := tls.Listen("tcp", config.Addr, tlsConfig)
	return listener, "https://", err
}

// handler checks a request's origin and token before it reads the body. The SDK then checks that the caller
// owns the MCP session and, against DNS rebinding, the Host of a request that came over loopback.
func (s *Server) handler(verify auth.TokenVerifier, idle time.Duration) http.Handler {
	options := &mcp.StreamableHTTPOptions{SessionTimeout: idle, MaxRequestBodyBytes: maxMessageBytes}
	server := func(*http.Request) *mcp.Server { return s.mcp }
	connected := mcp.NewStreamableHTTPHandler(server, options)
	// In the stateless revision, a client cancels a call by hanging up.
	stateless := mcp.NewStreamableHTTPHandler(server, &mcp.StreamableHTTPOptions{
		Stateless:                    true,
		PropagateRequestCancellation: true,
		MaxRequestBodyBytes:          maxMessageBytes,
	})
	byRevision := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Protocol-Version") >= statelessVersion && s.config.State != StateConnection {
			stateless.ServeHTTP(w, r)
			return
		}
		connected.ServeHTTP(w, r)
	})
	// GET has no route, since this server sends nothing except in answer to a request.
	mux := http.NewServeMux()
	mux.Handle("POST "+endpoint, limitLarge(byRevision))
	mux.HandleFunc("DELETE "+endpoint, func(w http.ResponseWriter, r *http.Request) {
		// End the connection first. Left to itself, the SDK would wait for a running cell to finish.
		s.disconnect(r.Header.Get("Mcp-Session-Id"), auth.TokenInfoFromContext(r.Context()).UserID)
		connected.ServeHTTP(w, r)
	})
	requireToken := auth.RequireBearerToken(verify, &auth.RequireBearerTokenOptions{AllowMissingExpiration: true})
	return sameOrigin(requireToken(mux))
}

// sameOrigin refuses requests from web pages of other origins. A client that is not a browser sends no Origin.
func sameOrigin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		_, host, _ := strings.Cut(origin, "://")
		if origin != "" && host != r.Host {
			http.Error(w, "pages of other origins may not call this server", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// limitLarge bounds how many large requests are handled at once. Small requests never wait, so that a
// cancellation is not queued behind the call that it cancels.
func limitLarge(next http.Handler) http.Handler {
	perConversation := admit.NewCap("a large request's turn in its conversation", largePerSession, maxWaiting, largeWait)
	shared := admit.NewGate("a large request's turn", largeAtOnce, maxWaiting, largeWait)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start, err := io.ReadAll(io.LimitReader(r.Body, smallBytes+1))
		if err != nil {
			http.Error(w, "the body could not be read", http.StatusBadRequest)
			return
		}
		if len(start) > smallBytes {
			// The SDK has not yet checked who owns this session ID. The key includes the caller, so that no
			// one can use up the slots of another caller's conversation. A stateless request that does not name
			// its conversation in a header counts as one of its own.
			conversation := cmp.Or(r.Header.Get(conversationHeader), r.Header.Get("Mcp-Session-Id"), rand.Text())
			caller := auth.TokenInfoFromContext(r.Context()).UserID
			slot, err := perConversation.Acquire(r.Context(), admit.CallerShare(caller+"\n"+conversation))
			if err == nil {
				defer slot.Release()
				slot, err = shared.Acquire(r.Context(), admit.CallerShare(caller))
			}
			if err != nil {
				http.Error(w, err.Error(), http.StatusTooManyRequests)
				return
			}
			defer slot.Release()
		}
		r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(start), r.Body))
		next.ServeHTTP(w, r)
	})
}
