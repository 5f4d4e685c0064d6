// Package traceparent passes a trace on to the next service. It sends no baggage and no trace
// state, which would hand a caller's own data to an API.
package traceparent

import (
	"context"
	"fmt"
	"net/http"

	"go.opentelemetry.io/otel/trace"
)

// Set names the span of ctx, if it has one, in the W3C header.
func Set(ctx context.Context, header http.Header) {
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		header.Set("Traceparent", fmt.Sprintf("00-%s-%s-%s", span.TraceID(), span.SpanID(), span.TraceFlags()&trace.FlagsSampled))
	}
}
