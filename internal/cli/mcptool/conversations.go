package mcptool

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// conversationsKept bounds the conversations in memory that nothing uses. One that is dropped rejoins its session
// at its next call.
const conversationsKept = 10_000

var errShuttingDown = sandbox.Refuse(sandbox.ReasonEnvironment, "the server is shutting down")

// conversations gives all requests for one sandbox the same conversation, whatever their connections.
type conversations struct {
	config *Config
	// held counts the calls of acquire that have not been released.
	held sync.WaitGroup

	// mu guards the fields below, and each conversation's holders and lastUsed.
	mu     sync.Mutex
	byKey  map[string]*conversation
	closed bool
}

// acquire returns a target's conversation. Call release when done with it.
func (cs *conversations) acquire(t target) (*conversation, error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.closed {
		return nil, errShuttingDown
	}
	c := cs.byKey[t.key]
	if c == nil {
		if len(cs.byKey) >= conversationsKept {
			cs.dropOldest()
		}
		c = newConversation(cs, t)
		cs.byKey[t.key] = c
	}
	c.holders++
	cs.held.Add(1)
	return c, nil
}

// release lets go of a conversation. If it was the last holder, and no client could ever get back to the sandbox,
// it deletes that.
func (cs *conversations) release(c *conversation) {
	defer cs.held.Done()
	cs.mu.Lock()
	c.holders--
	c.lastUsed = time.Now()
	// Without a holder no request has the turn, so the session can be read.
	unused := c.holders == 0
	abandoned := unused && !c.reachable.Load()
	if abandoned || (unused && c.session == nil) {
		delete(cs.byKey, c.key)
	}
	cs.mu.Unlock()
	if abandoned {
		c.deleteSession()
	}
}

// dropOldest forgets the conversation that has been unused for longest. It needs mu.
func (cs *conversations) dropOldest() {
	var oldest *conversation
	for _, c := range cs.byKey {
		if c.holders == 0 && (oldest == nil || c.lastUsed.Before(oldest.lastUsed)) {
			oldest = c
		}
	}
	if oldest != nil {
		delete(cs.byKey, oldest.key)
	}
}

// expireOldest ends a sandbox early to make room in a full quota, and reports whether there was one. No client says
// when it is done with a handle, so nothing else would free the quota before the sandboxes expire. It takes the user's
// least recently used one, but none that the application named or that this process is using.
func (cs *conversations) expireOldest(ctx context.Context, user string) bool {
	all, err := cs.config.Backend.list(ctx, user)
	cs.mu.Lock()
	all = slices.DeleteFunc(all, func(info sandbox.SessionInfo) bool {
		c := cs.byKey[info.Key]
		return info.User != user || !strings.HasPrefix(info.Key, handleKeyPrefix) || (c != nil && c.holders > 0)
	})
	cs.mu.Unlock()
	if err != nil || len(all) == 0 {
		return false
	}
	oldest := slices.MinFunc(all, func(a, b sandbox.SessionInfo) int { return a.LastUsed.Compare(b.LastUsed) })
	found, _, err := cs.config.Backend.find(ctx, user, oldest.Key)
	if err != nil || found.Close(ctx) != nil {
		return false
	}
	cs.config.Logger.InfoContext(ctx, "a quota is full, so the user's least recently used sandbox has been deleted", "user", user)
	return true
}

// close refuses new requests, and waits until every conversation has been released.
func (cs *conversations) close() {
	cs.mu.Lock()
	cs.closed = true
	cs.mu.Unlock()
	cs.held.Wait()
}
