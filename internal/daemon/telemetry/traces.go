package telemetry

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/server"
)

const flushTime = 3 * time.Second

// Traces sends spans to the collector that OpenTelemetry's own variables name. They go in
// batches from a bounded queue, so a collector that is down delays no call.
type Traces struct{ provider *sdk.TracerProvider }

// NewTraces sets up the exporter, without connecting to the collector. It also replaces OpenTelemetry's error
// handler, for the whole process.
func NewTraces(ctx context.Context, endpoint string, logger *slog.Logger) (*Traces, error) {
	// The exporter reads the endpoint's variable itself, and silently uses a default if it is malformed.
	if u, err := url.Parse(endpoint); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("it must start with http:// or https://")
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		logger.Warn("traces could not be sent", "error", err)
	}))
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, err
	}
	service, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "plimsolld")), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	return &Traces{sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(service))}, nil
}

// Close sends the spans that are still queued, but gives up after a few seconds.
func (t *Traces) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTime)
	defer cancel()
	_ = t.provider.Shutdown(ctx) // The error handler has been told.
}

// Span wraps next, and gives each API request a span, as a child of the client's. The broker finds the span in
// the request's context.
func (t *Traces) Span(next http.Handler) http.Handler {
	tracer := t.provider.Tracer("plimsoll/server")
	// Only the service's own methods get spans, so that a request cannot make up a span's name.
	known := map[string]bool{}
	service := pb.File_plimsoll_v1_service_proto.Services().Get(0)
	for i := range service.Methods().Len() {
		known[string(service.FullName())+"/"+string(service.Methods().Get(i).Name())] = true
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := strings.TrimPrefix(r.URL.Path, "/")
		if known[name] && r.Method == http.MethodPost {
			parent := propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
			ctx, span := tracer.Start(parent, name, trace.WithSpanKind(trace.SpanKindServer))
			defer span.End()
			r = r.WithContext(ctx)
		}
		next.ServeHTTP(w, r)
	})
}

// OnRun describes a run on its request's span. It has the form of [server.Config.OnRun].
func (*Traces) OnRun(ctx context.Context, r *server.Report) {
	span := trace.SpanFromContext(ctx)
	span.SetAttributes(
		attribute.String("plimsoll.caller", r.Caller),
		attribute.String("plimsoll.request_id", r.RequestID),
		attribute.String("plimsoll.kind", r.Kind),
		attribute.String("plimsoll.outcome", r.Outcome),
	)
	if r.Result == nil {
		span.SetStatus(codes.Error, strings.TrimSpace(r.Outcome+" "+string(r.Reason)))
		return
	}
	span.SetAttributes(
		attribute.String("plimsoll.isolation", r.Result.Isolation.String()),
		attribute.String("plimsoll.record", r.Result.Record.SHA256),
		attribute.Int64("plimsoll.execution_us", r.Result.Duration.Microseconds()),
	)
}
