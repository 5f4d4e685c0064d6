package conformance

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// parallelCalls is how many calls of /together must be in progress at once before any is answered.
const parallelCalls = 16

// A fakeHost replaces the broker, so that the provider's own share of an API call can be tested alone.
type fakeHost struct {
	// hangStarted gets a value when a call of /hang arrives. Such a call waits until it is cancelled.
	hangStarted chan struct{}
	// running counts the calls in progress.
	running atomic.Int32
	// barrier keeps each call of /together waiting until all have arrived.
	barrier sync.WaitGroup
}

// Call answers according to the first segment of the path. A message, in either direction, is a JSON
// header, a newline and the body.
func (h *fakeHost) Call(ctx context.Context, message []byte) []byte {
	h.running.Add(1)
	defer h.running.Add(-1)
	header, body, _ := bytes.Cut(message, []byte("\n"))
	var request struct{ Path string }
	_ = json.Unmarshal(header, &request)
	answer := func(status int, contentType string, body []byte) []byte {
		const link = `</a?p=2,3>; title=\"x,y\"; rel=\"next last\", </b>; rel=prev`
		return fmt.Appendf(nil, `{"status":%d,"headers":{"content-type":%q,"link":"%s"}}`+"\n%s", status, contentType, link, body)
	}
	route, _, _ := strings.Cut(request.Path[min(1, len(request.Path)):], "/")
	switch route {
	case "echo":
		return answer(200, "text/plain", message)
	case "json":
		return answer(200, "application/vnd.api+json; charset=utf-8", body)
	case "bytes":
		return answer(200, "application/octet-stream", body)
	case "large":
		return answer(200, "text/plain", bytes.Repeat([]byte("x"), 32<<20))
	case "empty":
		return answer(204, "application/json", nil)
	case "missing":
		return answer(404, "application/json", []byte(`{"why":"gone"}`))
	case "together":
		h.barrier.Done()
		all := make(chan struct{})
		go func() {
			h.barrier.Wait()
			close(all)
		}()
		select {
		case <-all:
		case <-ctx.Done():
		}
		return answer(200, "text/plain", []byte(request.Path))
	case "hang":
		select {
		case h.hangStarted <- struct{}{}:
		default:
		}
		<-ctx.Done()
		return answer(200, "text/plain", []byte("late"))
	}
	return []byte(`{"error":{"code":"route","message":"no such route"}}` + "\n")
}

// A hostedSandbox is a sandbox, started directly on the backend, whose API calls go to a [fakeHost].
type hostedSandbox struct {
	*subject
	instance sandbox.Instance
	host     *fakeHost
}

func (s *subject) withHost() *hostedSandbox {
	s.Helper()
	instance, err := s.backend.Start(s.Context(), sandbox.StartOptions{Session: true})
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = instance.Close() })
	h := &hostedSandbox{subject: s, instance: instance, host: &fakeHost{hangStarted: make(chan struct{}, 1)}}
	h.host.barrier.Add(parallelCalls)
	return h
}

// exec runs req, and checks that none of its API calls is still in progress afterwards.
func (h *hostedSandbox) exec(ctx context.Context, req sandbox.Request, timeout time.Duration) sandbox.Execution {
	h.Helper()
	req.Grants = []string{"api"}
	done, err := h.instance.Exec(ctx, sandbox.Call{
		Request: &req,
		Timeout: timeout,
		Stdout:  io.Discard,
		Stderr:  io.Discard,
		Host:    h.host,
	})
	if err != nil {
		h.Fatalf("%.80s: %v", req.Code, err)
	}
	want(h, "calls that outlast the cell", h.host.running.Load(), 0)
	return done
}

// expect runs cells in order. Its arguments alternate: a cell's code, and then the value that it must give.
func (h *hostedSandbox) expect(language sandbox.Language, cells ...string) {
	h.Helper()
	for cell := range slices.Chunk(cells, 2) {
		done := h.exec(h.Context(), sandbox.Request{Language: language, Code: cell[0]}, time.Minute)
		if done.Outcome != sandbox.OutcomeOK || done.Value != cell[1] {
			h.Errorf("%s\ngave %s, %s, %+v\nwant %s", cell[0], done.Outcome, done.Value, done.Error, cell[1])
		}
	}
}

// interrupt runs code that calls /hang twice. It cancels the first run, and lets the second time out.
func (h *hostedSandbox) interrupt(language sandbox.Language, code string) {
	h.Helper()
	ctx, stop := context.WithCancel(h.Context())
	defer stop()
	h.host.hangStarted = make(chan struct{}, 1)
	go func(hangStarted <-chan struct{}) {
		select {
		case <-hangStarted:
			stop()
		case <-ctx.Done():
		}
	}(h.host.hangStarted)
	req := sandbox.Request{Language: language, Code: code}
	want(h, "cancelled", h.exec(ctx, req, time.Minute).Outcome, sandbox.OutcomeInterrupted)
	want(h, "out of time", h.exec(h.Context(), req, 300*time.Millisecond).Outcome, sandbox.OutcomeTimeout)
}
