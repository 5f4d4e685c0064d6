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

const together = 16

// fakeHost stands in for the broker, so that a provider's own part can be seen.
type fakeHost struct {
	// hung gets a value for each call of /hang, which waits to be cancelled.
	hung    chan struct{}
	running atomic.Int32
	// gathered keeps each call of /together waiting until all have come.
	gathered sync.WaitGroup
}

func (h *fakeHost) Call(ctx context.Context, message []byte) []byte {
	h.running.Add(1)
	defer h.running.Add(-1)
	head, body, _ := bytes.Cut(message, []byte("\n"))
	var request struct{ Path string }
	_ = json.Unmarshal(head, &request)
	answer := func(status int, contentType string, body []byte) []byte {
		const link = `</a?p=2,3>; title=\"x,y\"; rel=\"next last\", </b>; rel=prev`
		return fmt.Appendf(nil, `{"status":%d,"headers":{"content-type":%q,"link":"%s"}}`+"\n%s", status, contentType, link, body)
	}
	switch route, _, _ := strings.Cut(request.Path[min(1, len(request.Path)):], "/"); route {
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
		h.gathered.Done()
		all := make(chan struct{})
		go func() { h.gathered.Wait(); close(all) }()
		select {
		case <-all:
		case <-ctx.Done():
		}
		return answer(200, "text/plain", []byte(request.Path))
	case "hang":
		select {
		case h.hung <- struct{}{}:
		default:
		}
		<-ctx.Done()
		return answer(200, "text/plain", []byte("late"))
	}
	return []byte(`{"error":{"code":"route","message":"no such route"}}` + "\n")
}

// hosted is a sandbox whose calls have a fakeHost.
type hosted struct {
	*subject
	instance sandbox.Instance
	host     *fakeHost
}

func (s *subject) withHost() *hosted {
	s.Helper()
	instance, err := s.backend.Start(s.Context(), sandbox.StartOptions{Session: true})
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = instance.Close() })
	h := &hosted{subject: s, instance: instance, host: &fakeHost{hung: make(chan struct{}, 1)}}
	h.host.gathered.Add(together)
	return h
}

func (h *hosted) exec(ctx context.Context, req sandbox.Request, timeout time.Duration) sandbox.Execution {
	h.Helper()
	req.Grants = []string{"api"}
	done, err := h.instance.Exec(ctx, sandbox.Call{Request: &req, Timeout: timeout, Stdout: io.Discard, Stderr: io.Discard, Host: h.host})
	if err != nil {
		h.Fatalf("%.80s: %v", req.Code, err)
	}
	want(h, "calls that outlast the cell", h.host.running.Load(), 0)
	return done
}

// expect runs pairs of a cell and its value.
func (h *hosted) expect(language sandbox.Language, cells ...string) {
	h.Helper()
	for cell := range slices.Chunk(cells, 2) {
		done := h.exec(h.Context(), sandbox.Request{Language: language, Code: cell[0]}, time.Minute)
		if done.Outcome != sandbox.OutcomeOK || done.Value != cell[1] {
			h.Errorf("%s\ngave %s, %s, %+v\nwant %s", cell[0], done.Outcome, done.Value, done.Error, cell[1])
		}
	}
}

// interrupt stops code that calls /hang, first by cancelling it and then by its timeout.
func (h *hosted) interrupt(language sandbox.Language, code string) {
	h.Helper()
	ctx, stop := context.WithCancel(h.Context())
	defer stop()
	h.host.hung = make(chan struct{}, 1)
	go func(hung <-chan struct{}) {
		select {
		case <-hung:
			stop()
		case <-ctx.Done():
		}
	}(h.host.hung)
	req := sandbox.Request{Language: language, Code: code}
	want(h, "cancelled", h.exec(ctx, req, time.Minute).Outcome, sandbox.OutcomeInterrupted)
	want(h, "out of time", h.exec(h.Context(), req, 300*time.Millisecond).Outcome, sandbox.OutcomeTimeout)
}
