package broker

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/traceparent"
	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
)

// sendInSpan sends the call inside a child of the run's OpenTelemetry span, if that is being recorded. The
// span is named for the route, because the path holds text that the guest wrote.
func (o *outgoing) sendInSpan(ctx context.Context) (apicall.Answer, *apicall.Error) {
	run := trace.SpanFromContext(ctx)
	if !run.IsRecording() {
		return o.send(ctx)
	}
	ctx, span := run.TracerProvider().Tracer("plimsoll/broker").Start(ctx, o.route.String(), trace.WithSpanKind(trace.SpanKindClient))
	defer span.End()
	traceparent.Set(ctx, o.header)
	answer, failure := o.send(ctx)
	span.SetAttributes(attribute.String("plimsoll.grant", o.grant.name), attribute.Int("http.response.status_code", o.call.Status))
	if failure != nil {
		span.SetStatus(codes.Error, string(failure.Code))
	}
	return answer, failure
}
