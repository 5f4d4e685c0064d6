package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
	"github.com/plimsoll-sandbox/plimsoll/internal/daemon/telemetry"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/server"
)

// observers are the daemon's traces and metrics. Each is nil, and costs nothing, unless a setting asks for it.
type observers struct {
	traces        *telemetry.Traces
	metrics       *telemetry.Metrics
	metricsServer *http.Server
}

// startObservers starts the observers that the settings ask for. Close the result even if there is an error,
// since some may have started.
func startObservers(ctx context.Context, s *settings.Settings, desc sandbox.Description, logger *slog.Logger) (o *observers, err error) {
	o = new(observers)
	if s.TraceEndpoint != "" {
		o.traces, err = telemetry.NewTraces(ctx, s.TraceEndpoint, logger)
		if err != nil {
			return o, fmt.Errorf("OTEL_EXPORTER_OTLP_ENDPOINT: %w", err)
		}
	}
	if s.MetricsAddr == "" {
		return o, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.MetricsAddr)
	if err != nil {
		return o, fmt.Errorf("PLIMSOLL_METRICS_ADDR: %w", err)
	}
	o.metrics = telemetry.NewMetrics(&desc)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", o.metrics.Handler())
	o.metricsServer = &http.Server{
		Handler:      mux,
		ReadTimeout:  10 * time.Second,
		WriteTimeout: 30 * time.Second,
		IdleTimeout:  2 * time.Minute,
	}
	go func() { _ = o.metricsServer.Serve(listener) }() // Serve returns when the observers are closed.
	logger.Info("metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	return o, nil
}

// wrap adds a span and a count to each request that handler serves.
func (o *observers) wrap(handler http.Handler) http.Handler {
	if o.traces != nil {
		handler = o.traces.Span(handler)
	}
	if o.metrics != nil {
		handler = o.metrics.Count(handler)
	}
	return handler
}

func (o *observers) onRun(ctx context.Context, report *server.Report) {
	if o.traces != nil {
		o.traces.OnRun(ctx, report)
	}
	if o.metrics != nil {
		o.metrics.OnRun(ctx, report)
	}
}

func (o *observers) close() {
	if o.traces != nil {
		o.traces.Close()
	}
	if o.metricsServer != nil {
		_ = o.metricsServer.Close()
	}
}
