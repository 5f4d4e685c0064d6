package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/client"
	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/server"
)

const increment = "globalThis.n = (globalThis.n ?? 0) + 1"

// New sends nothing, so these addresses are never dialled.
func TestPlainHTTPStaysOnLoopback(t *testing.T) {
	for url, ok := range map[string]bool{
		"": true, "http://localhost:1": true, "http://[::1]:1": true, "https://daemon.invalid": true,
		"http://daemon.invalid": false, "http://127.0.0.1.invalid": false, "http://localhost@daemon.invalid": false, "127.0.0.1:1": false,
	} {
		if _, err := client.New(client.Config{URL: url, Token: "t"}); (err == nil) != ok {
			t.Errorf("%q gave %v", url, err)
		}
	}
	Must(client.New(client.Config{URL: "http://daemon.invalid", Token: "t", AllowInsecureHTTP: true}))
}

func TestSessionLifecycle(t *testing.T) {
	c := Client(t, Serve(t, server.Config{}).URL, "a")
	first := Must(c.OpenSession(t.Context(), client.SessionOptions{Key: "k"}))
	req := JS("console.log('once'); " + increment)
	req.ID = "mine"
	original := Must(first.Run(t.Context(), req))
	Value(t, first, increment)

	second := Must(c.OpenSession(t.Context(), client.SessionOptions{Key: "k"}))
	var streamed []byte
	req.OnOutput = func(chunk sandbox.Chunk) { streamed = append(streamed, chunk.Data...) }
	if again := Must(second.Run(t.Context(), req)); again.Record.SHA256 != original.Record.SHA256 || string(streamed) != "once\n" {
		t.Errorf("a repeated ID gave %+v and %q", again.Record, streamed)
	}
	if !first.Created() || second.Created() || Value(t, second, "n") != "2" {
		t.Error("the session was not rejoined")
	}
	Must(0, second.Close(t.Context()))
	if _, err := first.Run(t.Context(), JS("1")); !errors.Is(err, sandbox.ErrSessionNotFound) {
		t.Error("after Close:", err)
	}
	_, err := first.Run(t.Context(), req)
	if _, nothingRan := sandbox.NotDispatchedReason(err); nothingRan || !errors.Is(err, sandbox.ErrSessionNotFound) {
		t.Error("an ID that did run gave", err)
	}
}

func TestCancellingInterruptsAndStillGivesARecord(t *testing.T) {
	session := Must(Client(t, Serve(t, server.Config{}).URL, "a").OpenSession(t.Context(), client.SessionOptions{}))
	Value(t, session, increment)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	req := JS("console.log('running'); for (;;);")
	req.OnOutput = func(sandbox.Chunk) { cancel() }
	if res := Must(session.Run(ctx, req)); res.Outcome != sandbox.OutcomeInterrupted || res.Record.Sequence != 2 || Value(t, session, "n") != "1" {
		t.Errorf("got %s as call %d", res.Outcome, res.Record.Sequence)
	}
}

func TestABrokenConnection(t *testing.T) {
	p := &proxy{}
	c := Client(t, p.start(t, Serve(t, server.Config{}).URL), "a")
	session := Must(c.OpenSession(t.Context(), client.SessionOptions{}))
	attempts := make(chan struct{}, 100)
	// The first attempt runs and its answer is lost.
	breakOnce := func(later hook) {
		for len(attempts) > 0 {
			<-attempts
		}
		p.onRun = func(id string, msg *pb.RunRequest, next forward) (*pb.RunResponse, error) {
			if attempts <- struct{}{}; len(attempts) > 1 {
				return later(id, msg, next)
			}
			Must(next(id, msg))
			panic(http.ErrAbortHandler)
		}
	}
	unchanged := changeRequest(func(*pb.RunRequest) {})

	breakOnce(unchanged)
	if got := Value(t, session, increment); got != "1" || len(attempts) != 2 {
		t.Errorf("a session recovered %s after %d attempts", got, len(attempts))
	}

	breakOnce(unchanged)
	if _, err := c.Sandbox.Run(t.Context(), JS("1")); err == nil || !strings.HasPrefix(err.Error(), "the code may have run") || len(attempts) != 1 {
		t.Errorf("a fresh run gave %v after %d attempts", err, len(attempts))
	}

	breakOnce(changeRequest(func(m *pb.RunRequest) { m.SessionId = "gone" }))
	_, err := session.Run(t.Context(), JS(increment))
	if _, nothingRan := sandbox.NotDispatchedReason(err); err == nil || nothingRan {
		t.Error("a refusal of the second attempt gave", err)
	}

	p.onRun = nil
	p.onEvent = func(m *pb.RunStreamResponse) bool {
		if m.GetChunk().GetStream() == pb.Stream_STREAM_STDERR {
			panic(http.ErrAbortHandler)
		}
		return true
	}
	var streamed []byte
	req := JS("console.log('a'); console.error('b'); " + increment)
	req.OnOutput = func(chunk sandbox.Chunk) { streamed = append(streamed, chunk.Data...) }
	if res := Must(session.Run(t.Context(), req)); res.Value != "3" || string(streamed) != "a\nb\n" {
		t.Errorf("a broken stream gave %s and %q", res.Value, streamed)
	}
}

func TestFilesAndDisplays(t *testing.T) {
	session := Must(Client(t, Serve(t, server.Config{}).URL, "a").OpenSession(t.Context(), client.SessionOptions{}))
	Must(session.WriteFiles(t.Context(), sandbox.File{Path: "été.bin", Content: []byte{0xff, 0}}))
	res := Must(session.Run(t.Context(), JS("display(require('fs').readFileSync('été.bin'), 'image/png')")))
	got := fmt.Sprintf("%d %v %v %v", res.Record.Sequence, res.Displays, Must(session.ListFiles(t.Context())), Must(session.ReadFile(t.Context(), "./été.bin")))
	if got != "2 [{image/png [255 0] }] [{été.bin 2}] [255 0]" {
		t.Error("got", got)
	}
	if _, err := session.ReadFile(t.Context(), "missing"); !errors.Is(err, sandbox.ErrFileNotFound) {
		t.Error("a missing file gave", err)
	}
}

func TestAStalledReaderStillGetsAVerifiedAnswer(t *testing.T) {
	c := Client(t, Serve(t, server.Config{}).URL, "a")
	session, other := Must(c.OpenSession(t.Context(), client.SessionOptions{Key: "k"})), Must(c.OpenSession(t.Context(), client.SessionOptions{Key: "k"}))
	req := JS("for (var i = 0; i < 500; i++) console.log('x'.repeat(1e5))")
	stall := sync.OnceFunc(func() { Value(t, other, "i") })
	req.OnOutput = func(sandbox.Chunk) { stall() }
	if res := Must(session.Run(t.Context(), req)); res.Streamed == nil || res.Stdout.TotalBytes != 500*100_001 {
		t.Errorf("got %d bytes and %+v", res.Stdout.TotalBytes, res.Streamed)
	}
}
