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

// answerCache holds recent answers, for clients that lost one on the way and ask
// again. When it is full, the owner that holds the most loses its oldest.
type answerCache struct {
	mu      sync.Mutex
	bytes   int
	byOwner map[string]*shelf
	byCall  map[*call]*list.Element
}

type shelf struct {
	bytes   int
	answers list.List
}

type answer struct {
	call   *call
	shelf  *shelf
	result sandbox.Result
	bytes  int
}

func (a *answerCache) put(owner string, c *call, res sandbox.Result) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byCall == nil {
		a.byOwner, a.byCall = map[string]*shelf{}, map[*call]*list.Element{}
	}
	if a.byOwner[owner] == nil {
		a.byOwner[owner] = &shelf{}
	}
	held := &answer{call: c, shelf: a.byOwner[owner], result: res, bytes: weigh(&res)}
	a.byCall[c] = held.shelf.answers.PushBack(held)
	held.shelf.bytes += held.bytes
	for a.bytes += held.bytes; a.bytes > answerBudget; {
		fullest := held.shelf
		for _, s := range a.byOwner {
			if s.bytes > fullest.bytes {
				fullest = s
			}
		}
		a.remove(fullest.answers.Front())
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
	held := e.Value.(*answer)
	held.shelf.answers.Remove(e)
	held.shelf.bytes -= held.bytes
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
	for _, artifact := range res.Artifacts {
		n += len(artifact.Content)
	}
	return n
}
