package sessions

import (
	"container/list"
	"sync"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	answerBudget   = 128 << 20
	answerOverhead = 2 << 10
)

// answerCache holds the newest answers of all sessions, for clients that lost one on
// the way and ask again.
type answerCache struct {
	mu     sync.Mutex
	bytes  int
	order  list.List
	byCall map[*call]*list.Element
}

type answer struct {
	call   *call
	result sandbox.Result
	bytes  int
}

func (a *answerCache) put(c *call, res sandbox.Result) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byCall == nil {
		a.byCall = map[*call]*list.Element{}
	}
	held := &answer{call: c, result: res, bytes: weigh(&res)}
	a.byCall[c] = a.order.PushBack(held)
	a.bytes += held.bytes
	for a.bytes > answerBudget {
		a.remove(a.order.Front())
	}
}

func (a *answerCache) get(c *call) (sandbox.Result, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if e := a.byCall[c]; e != nil {
		return e.Value.(*answer).result, true
	}
	return sandbox.Result{}, false
}

func (a *answerCache) drop(c *call) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if e := a.byCall[c]; e != nil {
		a.remove(e)
	}
}

func (a *answerCache) remove(e *list.Element) {
	held := a.order.Remove(e).(*answer)
	a.bytes -= held.bytes
	delete(a.byCall, held.call)
}

func weigh(res *sandbox.Result) int {
	n := answerOverhead + len(res.Value) + len(res.Stdout.Head) + len(res.Stdout.Tail) + len(res.Stderr.Head) + len(res.Stderr.Tail)
	if res.Error != nil {
		n += len(res.Error.Message) + len(res.Error.Stack)
	}
	for _, display := range res.Displays {
		n += len(display.Data)
	}
	return n
}
