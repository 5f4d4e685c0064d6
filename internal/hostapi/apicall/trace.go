package apicall

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"sync"

	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	// maxUnsent bounds the refusals in a trace. Calls that were sent are bounded by their budgets.
	maxUnsent   = 1000
	maxMethod   = 16
	maxPathText = 1024
)

// ErrEnded answers a call that outlived its run.
var ErrEnded = Fail(CodeEnded, "the run ended before the answer came")

// A Handler decides and makes a call, and notes in call its grant and whether it was
// sent. For a malformed request it gets bad too, which it may count and must return.
type Handler func(ctx context.Context, req *Request, bad *Error, call *sandbox.BrokeredCall) (Answer, *Error)

// A Trace is a [sandbox.Host] that keeps account of one run's calls.
type Trace struct {
	// Handler may be nil, which refuses everything.
	Handler Handler

	running sync.WaitGroup
	mu      sync.Mutex
	ended   bool
	cancels map[int64]context.CancelFunc
	total   int64
	unsent  int
	entries []entry
}

type entry struct {
	place int64
	call  sandbox.BrokeredCall
}

// Call implements [sandbox.Host].
func (t *Trace) Call(ctx context.Context, message []byte) []byte {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	place, ok := t.enter(cancel)
	if !ok {
		return ErrEnded.encode()
	}
	req, failure := decode(message)
	call := sandbox.BrokeredCall{Method: clip(req.Method, maxMethod), Path: clip(req.Path, maxPathText), RequestSHA256: digest(req)}
	defer t.leave(place, &call)

	var answer Answer
	if t.Handler != nil {
		answer, failure = t.Handler(ctx, req, failure, &call)
	} else if failure == nil {
		failure = Fail(CodeRoute, "there is no network, and this call was granted no API")
	}
	if failure != nil {
		call.Problem = clip(failure.Message, maxPathText)
		return failure.encode()
	}
	call.ResponseSHA256 = record.Hash(answer.Body)
	return encode(answer, answer.Body)
}

func (t *Trace) enter(cancel context.CancelFunc) (place int64, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended {
		return 0, false
	}
	if t.cancels == nil {
		t.cancels = map[int64]context.CancelFunc{}
	}
	t.running.Add(1)
	t.total++
	t.cancels[t.total] = cancel
	return t.total, true
}

func (t *Trace) leave(place int64, call *sandbox.BrokeredCall) {
	defer t.running.Done()
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.cancels, place)
	if !call.Sent {
		if t.unsent++; t.unsent > maxUnsent {
			return
		}
	}
	t.entries = append(t.entries, entry{place, *call})
}

// End cancels the calls in flight, refuses any more, and returns them all in order.
func (t *Trace) End() (calls []sandbox.BrokeredCall, total int64) {
	t.mu.Lock()
	t.ended = true
	for _, cancel := range t.cancels {
		cancel()
	}
	t.mu.Unlock()
	t.running.Wait()

	t.mu.Lock()
	defer t.mu.Unlock()
	slices.SortFunc(t.entries, func(a, b entry) int { return cmp.Compare(a.place, b.place) })
	for _, e := range t.entries {
		calls = append(calls, e.call)
	}
	return calls, t.total
}

func digest(req *Request) string {
	sum := sha256.New()
	sum.Write([]byte(req.Method + " " + req.Path + "\n"))
	sum.Write(req.Body)
	return hex.EncodeToString(sum.Sum(nil))
}

// clip copies, so that a trace does not hold on to a long text for the sake of its start.
func clip(text string, limit int) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), limit)], ""))
}
