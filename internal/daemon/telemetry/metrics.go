// Package telemetry gives the daemon its Prometheus metrics and its OpenTelemetry traces.
package telemetry

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/server"
)

// Metrics are the daemon's Prometheus metrics. Every label's values are fixed, or come from the operator's
// files, so that requests cannot add series without end.
type Metrics struct {
	registry                     *prometheus.Registry
	runs, calls                  *prometheus.CounterVec
	runSeconds, executionSeconds *prometheus.HistogramVec
	requests                     *prometheus.CounterVec
	requestsOpen                 prometheus.Gauge
}

// NewMetrics registers the daemon's metrics, together with those of the Go runtime and the process.
func NewMetrics(desc *sandbox.Description) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(prometheus.WrapRegistererWithPrefix("plimsoll_", registry))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string) *prometheus.HistogramVec {
		return factory.NewHistogramVec(prometheus.HistogramOpts{
			Name:    name,
			Help:    help,
			Buckets: prometheus.ExponentialBuckets(0.00025, 2, 22),
		}, []string{"kind"})
	}
	factory.NewGaugeVec(prometheus.GaugeOpts{Name: "info", Help: "The provider, and the tier that it proved."}, []string{"provider", "isolation"}).
		WithLabelValues(desc.Provider, desc.Isolation.String()).Set(1)
	return &Metrics{
		registry:         registry,
		runs:             counter("runs_total", "Requests to run something, by what became of them.", "caller", "kind", "outcome", "reason"),
		calls:            counter("brokered_calls_total", "The API calls in results, by their status's class.", "grant", "status"),
		runSeconds:       histogram("run_seconds", "From a request's arrival to its result, with every wait."),
		executionSeconds: histogram("execution_seconds", "The time in the sandbox."),
		requests:         counter("requests_total", "HTTP requests to the API, those with a bad token included.", "code"),
		requestsOpen:     factory.NewGauge(prometheus.GaugeOpts{Name: "requests_open", Help: "Requests to the API that are waiting, running or being answered."}),
	}
}

// Handler serves the metrics to Prometheus. It asks for no token.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// Count wraps next, and counts the API requests that go to it.
func (m *Metrics) Count(next http.Handler) http.Handler {
	counted := promhttp.InstrumentHandlerCounter(m.requests, next)
	return apiOnly(promhttp.InstrumentHandlerInFlight(m.requestsOpen, counted), next)
}

// OnRun counts one run. It has the form of [server.Config.OnRun].
func (m *Metrics) OnRun(_ context.Context, r *server.Report) {
	m.runs.WithLabelValues(r.Caller, r.Kind, r.Outcome, string(r.Reason)).Inc()
	if r.Result == nil {
		return
	}
	m.runSeconds.WithLabelValues(r.Kind).Observe(r.Took.Seconds())
	m.executionSeconds.WithLabelValues(r.Kind).Observe(r.Result.Duration.Seconds())
	for _, call := range r.Result.Calls {
		status := "none"
		if call.Status != 0 {
			status = strconv.Itoa(call.Status/100) + "xx"
		}
		m.calls.WithLabelValues(call.Grant, status).Inc()
	}
}

// apiOnly sends API requests to api and all else to other, which keeps health probes and the console's files
// out of the figures.
func apiOnly(api, other http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/plimsoll.v1.") {
			api.ServeHTTP(w, r)
		} else {
			other.ServeHTTP(w, r)
		}
	})
}
