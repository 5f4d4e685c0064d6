package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"

	rpc "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1/plimsollv1connect"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file says whether calls can be served, for /readyz and gRPC's health check.

const (
	// healthFor is how long an answer is reused. Anyone may ask, so asking must cost the store little.
	healthFor = 250 * time.Millisecond
	// healthWait is how long the store has to answer.
	healthWait = 3 * time.Second
)

type health struct {
	mu sync.Mutex
	at time.Time
	// problem is empty while the server is ready.
	problem string
}

// notReady returns why calls cannot be served, in words that a stranger may see, or "" if they can. The
// log gets the details, once for each change.
func (s *Server) notReady(ctx context.Context) string {
	if s.closing.Err() != nil {
		return sandbox.ErrShuttingDown.Error()
	}
	h := &s.health
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.at) < healthFor {
		return h.problem
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), healthWait)
	defer cancel()
	problem, err := s.checkHealth(ctx)
	switch {
	case problem == h.problem:
	case err != nil:
		s.config.Logger.ErrorContext(ctx, "not ready: "+problem, "error", err)
	default:
		s.config.Logger.InfoContext(ctx, "ready again")
	}
	h.problem = problem
	h.at = time.Now()
	return problem
}

func (s *Server) checkHealth(ctx context.Context) (problem string, _ error) {
	if provider, ok := s.dispatcher.Backend.(sandbox.HealthChecker); ok {
		if err := provider.CheckHealth(ctx); err != nil {
			return "the provider cannot make sandboxes", err
		}
	}
	if s.sessions == nil {
		return "", nil
	}
	err := s.sessions.CheckHealth(ctx)
	switch {
	case errors.Is(err, store.ErrFull):
		return "the session store is full", err
	case err != nil:
		return "the session store is not working", err
	}
	return "", nil
}

func (s *Server) serveReady(w http.ResponseWriter, r *http.Request) {
	if problem := s.notReady(r.Context()); problem != "" {
		http.Error(w, problem, http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// grpcChecker implements [grpchealth.Checker].
type grpcChecker struct{ server *Server }

func (c grpcChecker) Check(ctx context.Context, req *grpchealth.CheckRequest) (*grpchealth.CheckResponse, error) {
	if !slices.Contains([]string{"", rpc.SandboxServiceName, rpc.UsageServiceName, rpc.PictureServiceName}, req.Service) {
		return nil, connect.NewError(connect.CodeNotFound, errors.New("there is no such service"))
	}
	if c.server.notReady(ctx) != "" {
		return &grpchealth.CheckResponse{Status: grpchealth.StatusNotServing}, nil
	}
	return &grpchealth.CheckResponse{Status: grpchealth.StatusServing}, nil
}
