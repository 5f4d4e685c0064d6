// Package traceparent passes an OpenTelemetry trace on to the next service. It sends no baggage and no trace
// state, since those could leak a caller's own data to an API.
package traceparent

import (
	"context"
	"fmt"
	"net/http"

	"go.opentelemetry.io/otel/trace"
)

// Set writes the W3C Traceparent header for the span of ctx. It does nothing if ctx has no span.
func Set(ctx context.Context, header http.Header) {
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		flags := span.TraceFlags() & trace.FlagsSampled
		header.Set("Traceparent", fmt.Sprintf("00-%s-%s-%s", span.TraceID(), span.SpanID(), flags))
	}
}
