package main

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"

	"go.opentelemetry.io/otel/trace"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func TestARunIsAuditedCountedAndTraced(t *testing.T) {
	type span struct{ trace, id, parent string }
	var spans, exported sync.Map
	traces := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		var batch collector.ExportTraceServiceRequest
		body := Must(io.ReadAll(req.Body))
		Must(0, proto.Unmarshal(body, &batch))
		exported.Store(string(body), true)
		for _, scope := range batch.GetResourceSpans()[0].GetScopeSpans() {
			for _, s := range scope.GetSpans() {
				if s.GetParentSpanId() != nil {
					spans.Store(s.GetName(), span{hex.EncodeToString(s.GetTraceId()), hex.EncodeToString(s.GetSpanId()), hex.EncodeToString(s.GetParentSpanId())})
				}
			}
		}
	}))
	defer traces.Close()
	d := NewDaemon(t, "PLIMSOLL_LOG_FORMAT=json", "PLIMSOLL_METRICS_ADDR=127.0.0.1:0", "OTEL_EXPORTER_OTLP_ENDPOINT="+traces.URL)
	api := newUpstream(t, d)
	d.Start()

	caller := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}, TraceFlags: trace.FlagsSampled})
	session, req := open(t, d, "private-key", "api"), JS("await host.post('/events/private-path', {}); console.log('private-output')")
	req.Grants = []string{"api"}
	res := Must(session.Run(trace.ContextWithSpanContext(t.Context(), caller), req))
	_, err := d.Client().Sandbox.RunPython(t.Context(), sandbox.Request{Code: "private", MinimumIsolation: sandbox.IsolationVM})
	reason, _ := sandbox.NotDispatchedReason(err)

	url := regexp.MustCompile(`http://[^"]+`).FindString(d.Log(`"msg":"metrics"`)[0])
	answer := Must(http.DefaultClient.Do(Must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))))
	defer answer.Body.Close()
	metrics := string(Must(io.ReadAll(answer.Body)))
	for _, want := range []string{
		`plimsoll_info{isolation="process",provider="wasm"} 1`,
		`plimsoll_runs_total{caller="default",kind="javascript",outcome="ok",reason=""} 1`,
		`plimsoll_runs_total{caller="default",kind="python",outcome="refused",reason="` + string(reason) + `"} 1`,
		`plimsoll_run_seconds_bucket{kind="javascript",le="+Inf"} 1`,
		`plimsoll_brokered_calls_total{grant="api",status="2xx"} 1`,
		`plimsoll_requests_total{code="200"}`, "go_goroutines",
	} {
		if !strings.Contains(metrics, "\n"+want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
	d.Stop()

	var audit [2]struct {
		Caller, Request, Outcome, Reason, Isolation, Grants, Record string
		Session                                                     string `json:"session_sha256"`
		Calls                                                       int
	}
	lines := d.Log(`"msg":"run"`)
	Must(0, json.Unmarshal([]byte("["+strings.Join(lines, ",")+"]"), &audit))
	want := fmt.Sprintf("{default %s ok  process api %s %s 1}", res.RequestID, res.Record.SHA256, record.Hash([]byte(session.ID())))
	if len(lines) != 2 || fmt.Sprint(audit[0]) != want || audit[1].Outcome != "refused" || audit[1].Reason != string(reason) {
		t.Errorf("the audit lines are %q", lines)
	}

	run, _ := spans.Load("plimsoll.v1.SandboxService/Run")
	call, _ := spans.Load("POST /events/{id}")
	id := caller.TraceID().String()
	if run.(span).trace != id || run.(span).parent != caller.SpanID().String() || call.(span).trace != id || call.(span).parent != run.(span).id ||
		api.traceparent.Load() != "00-"+id+"-"+call.(span).id+"-01" {
		t.Errorf("the spans are %v and %v, and the API got %v", run, call, api.traceparent.Load())
	}

	all := metrics + strings.Join(d.Log(""), "\n")
	exported.Range(func(body, _ any) bool { all += body.(string); return true })
	for _, secret := range []string{"private", session.ID(), DaemonToken, setting(d, "API_TOKEN")} {
		if strings.Contains(all, secret) {
			t.Errorf("%q is in the log, the metrics or the traces", secret)
		}
	}
}
