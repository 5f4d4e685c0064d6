package hostcall

import (
	"bytes"
	"context"
	"testing"
)

type hostFunc func(context.Context, []byte) []byte

func (f hostFunc) Call(ctx context.Context, message []byte) []byte { return f(ctx, message) }

func TestOutstandingCallsAreBounded(t *testing.T) {
	for size, fit := range map[int]int{1: MaxCalls, MaxRequest: MaxBytes / MaxRequest, MaxRequest + 1: 0} {
		calls, message, sent := New(t.Context(), nil), make([]byte, size), 0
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
	}))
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
