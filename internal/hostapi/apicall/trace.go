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
	// maxUnsent bounds how many calls that were never sent a trace lists. The calls that were sent are
	// already bounded by their grants' budgets.
	maxUnsent = 1000
	// maxMethod and maxPathText bound, in bytes, the texts that a trace keeps for each call.
	maxMethod   = 16
	maxPathText = 1024
)

// ErrEnded answers a call that outlived its run.
var ErrEnded = Fail(CodeEnded, "the run ended before the answer came")

// A Handler authorises an API call and sends it. It records in call which grant applied, and whether
// the request was sent. If the request is malformed, the handler is still called, so that it can count
// the attempt. It must then return malformed as its error.
type Handler func(ctx context.Context, req *Request, malformed *Error, call *sandbox.BrokeredCall) (Answer, *Error)

// A Trace is a [sandbox.Host] that records the API calls of one run. It is safe for concurrent use.
type Trace struct {
	// Handler makes the calls. If it is nil, every call is refused.
	Handler Handler
	// Transfer moves a piece of a file. If it is nil, such a message is taken for an API call, and refused.
	Transfer func(context.Context, *Request) (Answer, *Error)

	// running counts the calls in flight, which End waits for.
	running sync.WaitGroup

	mu    sync.Mutex
	ended bool
	// cancels has a function for each call in flight, by its sequence number.
	cancels map[int64]context.CancelFunc
	// total and unsent also count the calls that entries has no room for.
	total   int64
	unsent  int
	entries []entry
}

// An entry is a finished call. Calls finish in any order, so position says in which they began.
type entry struct {
	position int64
	call     sandbox.BrokeredCall
}

type positionKey struct{}

// WithPosition gives an API call its place in the trace. Calls that the code makes in order can reach
// the trace in any, because each has a goroutine of its own.
func WithPosition(ctx context.Context, position int64) context.Context {
	return context.WithValue(ctx, positionKey{}, position)
}

// Call implements [sandbox.Host].
func (t *Trace) Call(ctx context.Context, message []byte) []byte {
	req, failure := decode(message)
	if failure == nil && req.Transfer != nil && t.Transfer != nil {
		return t.transfer(ctx, req)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	sequence, ok := t.enter(cancel)
	if !ok {
		return ErrEnded.Encode()
	}
	call := sandbox.BrokeredCall{
		Method:        clip(req.Method, maxMethod),
		Path:          clip(req.Path, maxPathText),
		RequestSHA256: Digest(req.Method, req.Path, req.Body),
	}
	position, given := ctx.Value(positionKey{}).(int64)
	if !given {
		position = sequence
	}
	defer t.leave(sequence, position, &call)

	var answer Answer
	if t.Handler != nil {
		answer, failure = t.Handler(ctx, req, failure, &call)
	} else if failure == nil {
		failure = Fail(CodeRoute, "there is no network, and this call was granted no API")
	}
	if failure != nil {
		call.Problem = clip(failure.Message, maxPathText)
		return failure.Encode()
	}
	if answer.File != nil {
		call.ResponseSHA256 = answer.File.SHA256
	} else {
		call.ResponseSHA256 = record.Hash(answer.Body)
	}
	return encode(answer, answer.Body)
}

// transfer answers a message that reaches no API, and so is not recorded.
func (t *Trace) transfer(ctx context.Context, req *Request) []byte {
	answer, failure := t.Transfer(ctx, req)
	if failure != nil {
		return failure.Encode()
	}
	return encode(answer, answer.Body)
}

// enter registers a call as in flight. It reports false if the trace has ended.
func (t *Trace) enter(cancel context.CancelFunc) (sequence int64, ok bool) {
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

// leave records a call that enter registered.
func (t *Trace) leave(sequence, position int64, call *sandbox.BrokeredCall) {
	defer t.running.Done()
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.cancels, sequence)
	if !call.Sent {
		t.unsent++
		if t.unsent > maxUnsent {
			return
		}
	}
	t.entries = append(t.entries, entry{position, *call})
}

// HasEnded reports whether [Trace.End] has been called.
func (t *Trace) HasEnded() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ended
}

// End cancels the calls in flight, waits for them, and refuses any later ones. It returns the recorded
// calls in the order in which they began, and the count of all calls, recorded or not.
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
	slices.SortFunc(t.entries, func(a, b entry) int { return cmp.Compare(a.position, b.position) })
	for _, e := range t.entries {
		calls = append(calls, e.call)
	}
	return calls, t.total
}

// Digest returns a call's [sandbox.BrokeredCall.RequestSHA256].
func Digest(method, path string, body []byte) string {
	sum := sha256.New()
	sum.Write([]byte(method + " " + path + "\n"))
	sum.Write(body)
	return hex.EncodeToString(sum.Sum(nil))
}

// clip cuts text to limit bytes of valid UTF-8. It makes a copy, because a substring would keep the
// whole of a long text in memory.
func clip(text string, limit int) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), limit)], ""))
}
