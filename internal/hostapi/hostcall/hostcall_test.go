package hostcall

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
)

type hostFunc func(context.Context, []byte) []byte

func (f hostFunc) Call(ctx context.Context, message []byte) []byte { return f(ctx, message) }

func TestOutstandingCallsAreBounded(t *testing.T) {
	for size, fit := range map[int]int{1: MaxCalls, MaxRequest: MaxBytes / MaxRequest, MaxRequest + 1: 0} {
		calls, message, sent := New(t.Context(), nil, nil), make([]byte, size), 0
		for sent <= MaxCalls && calls.Send(0, message) == nil {
			sent++
		}
		if sent != fit {
			t.Errorf("%d calls of %d bytes were taken, want %d", sent, size, fit)
		}
		if fit > 0 {
			if calls.Take(<-calls.Answers()); calls.Send(0, message) != nil {
				t.Errorf("taking an answer made no room for %d bytes", size)
			}
		}
		calls.Close()
	}
}

func TestUnreadAnswersAreBounded(t *testing.T) {
	var unread Unread
	large := make([]byte, maxUnread/2)
	first, second, third := unread.Hold(large), unread.Hold(large), unread.Hold(large)
	if len(first) != len(large) || len(second) != len(large) || !bytes.Contains(third, []byte("dropped")) {
		t.Errorf("got %d, %d and %d bytes", len(first), len(second), len(third))
	}
	unread.Release(first)
	if unread.Release(third); len(unread.Hold(large)) != len(large) {
		t.Error("reading made no room")
	}
}

func TestCancelledCallsAreNeitherMadeNorAnswered(t *testing.T) {
	entered := make(chan struct{}, 2)
	calls := New(t.Context(), hostFunc(func(ctx context.Context, _ []byte) []byte {
		entered <- struct{}{}
		<-ctx.Done()
		return nil
	}), nil)
	_ = calls.Send(1, nil)
	calls.Cancel()
	_ = calls.Send(2, nil)
	closed := make(chan struct{})
	go func() { calls.Close(); close(closed) }()
	select {
	case answer := <-calls.Answers():
		t.Error("got an answer to", answer.ID)
	case <-closed:
	}
	if len(entered) != 1 {
		t.Errorf("%d calls were made", len(entered))
	}
}

func TestParallelCallsAreListedInTheOrderThatTheyWereMade(t *testing.T) {
	const count = 16
	trace := new(apicall.Trace)
	// Each call reaches the trace only after all the later ones have.
	calls := New(t.Context(), hostFunc(func(ctx context.Context, message []byte) []byte {
		var request struct{ Path string }
		_ = json.Unmarshal(message, &request)
		time.Sleep(time.Duration(count-len(request.Path)) * time.Millisecond)
		return trace.Call(ctx, message)
	}), nil)
	for i := range count {
		if err := calls.Send(0, fmt.Appendf(nil, "{\"method\":\"GET\",\"path\":%q}\n", strings.Repeat("/", i+1))); err != nil {
			t.Fatal(err)
		}
	}
	for range count {
		calls.Take(<-calls.Answers())
	}
	listed, _ := trace.End()
	for i := range count {
		if len(listed[i].Path) != i+1 {
			t.Fatalf("call %d is %q", i, listed[i].Path)
		}
	}
}
