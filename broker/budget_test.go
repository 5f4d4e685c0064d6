package broker_test

import (
	"compress/gzip"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func TestCallsAreCountedAndTraced(t *testing.T) {
	grant := broker.Grant{Limits: broker.Limits{Calls: 5}, Routes: routes("GET /x/{id}", "POST /x")}
	grant.Routes[1].Limits.Calls = 1
	r := newRig(t, grant, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok")) })
	run := r.begin()
	var codes []string
	for _, a := range []answer{run.call("POST", "/x", "{}"), run.call("POST", "/x", "{}"), run.get("/no"), run.raw("{"), run.get("/x/1"), run.get("/x/1")} {
		codes = append(codes, a.Error.Code)
	}
	want(t, "the answers", strings.Join(codes, ","), ",budget,route,request,,budget")
	for range 2000 {
		run.get("/no")
	}
	calls, total := run.End()
	want(t, "the total", total, 2006)
	want(t, "calls listed", len(calls), 1002)
	want(t, "the first", calls[0], sandbox.BrokeredCall{
		Grant: "api", Method: "POST", Path: "/x", Status: 200, Sent: true, Changes: true,
		RequestSHA256: record.Hash([]byte("POST /x\n{}")), ResponseSHA256: record.Hash([]byte("ok")),
	})
	want(t, "after the end", run.get("/x/1").Error.Code, "ended")
	want(t, "the next run", r.begin().get("/x/1").Status, 200)
	seen := r.take()
	want(t, "one connection", seen[0].RemoteAddr, seen[2].RemoteAddr)
}

func TestBytes(t *testing.T) {
	r := newRig(t, broker.Grant{Limits: broker.Limits{Bytes: 2500, ResponseBytes: 1000}}, func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		zipped := gzip.NewWriter(w)
		_, _ = zipped.Write(make([]byte, map[bool]int{false: 1000, true: 1001}[req.URL.Path == "/x/big"]))
		_ = zipped.Close()
	})
	want(t, "past the limit once decompressed", r.begin().get("/x/big").Error.Code, "budget")
	want(t, "a large request", r.begin().call("POST", "/x", strings.Repeat("a", 2501)).Error.Code, "budget")
	want(t, "calls sent", len(r.take()), 1)
	run := r.begin()
	want(t, "two answers", len(run.get("/x/1").body+run.get("/x/1").body), 2000)
	want(t, "a third", run.get("/x/1").Error.Code, "budget")
}

func TestCallsInFlightAreBoundedAndCancelled(t *testing.T) {
	var inFlight atomic.Int32
	r := newRig(t, broker.Grant{Limits: broker.Limits{InFlight: 3, Timeout: time.Hour}}, func(_ http.ResponseWriter, req *http.Request) {
		inFlight.Add(1)
		defer inFlight.Add(-1)
		<-req.Context().Done()
	})
	run := r.begin()
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() { want(t, "a call", run.call("POST", "/x", "").Error.Code, "ended") })
	}
	Eventually(t, "three are in flight", func() bool { return inFlight.Load() >= 3 })
	time.Sleep(50 * time.Millisecond)
	calls, _ := run.End()
	all.Wait()
	Eventually(t, "the API sees them end", func() bool { return inFlight.Load() == 0 })
	sent := 0
	for _, call := range calls {
		if call.Sent {
			sent++
		}
	}
	want(t, "calls marked as sent", sent, 3)
	want(t, "calls that the API saw", len(r.take()), 3)
}

func TestTime(t *testing.T) {
	hang := func(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() }
	want(t, "one call", newRig(t, broker.Grant{Limits: broker.Limits{Timeout: 20 * time.Millisecond}}, hang).begin().get("/x/1").Error.Code, "timeout")
	run := newRig(t, broker.Grant{Limits: broker.Limits{Time: 20 * time.Millisecond}}, hang).begin()
	want(t, "all calls", run.get("/x/1").Error.Code+run.get("/x/1").Error.Code, "budgetbudget")
	calls, _ := run.End()
	want(t, "the second was sent", calls[1].Sent, false)
}

func TestBackOff(t *testing.T) {
	var count atomic.Int32
	r := newRig(t, broker.Grant{Limits: broker.Limits{Timeout: 9 * time.Second}}, func(w http.ResponseWriter, req *http.Request) {
		if w.Header().Set("Retry-After", req.URL.Query().Get("q")); req.URL.Path != "/x/flaky" {
			w.WriteHeader(http.StatusTooManyRequests)
		} else if count.Add(1) < 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	start := time.Now()
	want(t, "a read that is retried", r.begin().get("/x/flaky").Status, 200)
	want(t, "it waited twice", time.Since(start) >= 300*time.Millisecond, true)
	r.take()
	want(t, "a write", r.begin().call("POST", "/x", "").Status, 429)
	want(t, "a long pause is clamped", r.begin().get("/x/1?q=99999999999").Headers["retry-after"], "10")
	want(t, "calls, with neither retried", len(r.take()), 2)
}

func TestAChangeIsJournalledBeforeItIsSent(t *testing.T) {
	r := newRig(t, broker.Grant{}, nil)
	var journalled []string
	call := run{Must(r.broker.Begin(broker.Use{Caller: "ann", Grants: []string{"api"}, Journal: func(c sandbox.BrokeredCall) error {
		journalled = append(journalled, c.Method)
		return errors.New("the disk is full")
	}})), t}
	want(t, "a read", call.get("/x/1").Status, 200)
	want(t, "a write", call.call("POST", "/x", "").Status, 0)
	want(t, "the journal", strings.Join(journalled, ","), "POST")
	want(t, "calls sent", len(r.take()), 1)
}

func TestAChangeIsNeverSentTwice(t *testing.T) {
	grant := broker.Grant{Routes: routes("GET /x/{id}", "POST /pay", "GET /pay")}
	grant.Routes[2].Changes = new(true)
	r := newRig(t, grant, func(_ http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/pay" {
			panic(http.ErrAbortHandler)
		}
	})
	for _, method := range []string{"POST", "GET"} {
		run := r.begin()
		run.get("/x/leaves-a-connection-to-reuse")
		want(t, method, run.call(method, "/pay", "", "Idempotency-Key", "k").Error.Code, "upstream")
		seen := r.take()
		want(t, "calls that arrived", len(seen), 2)
		want(t, "its key and framing", fmt.Sprint(seen[1].Header.Get("Idempotency-Key"), seen[1].TransferEncoding), "k[]")
	}
}
