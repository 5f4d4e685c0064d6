package sessions

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
)

const (
	// flushBytes is how much new content is gathered before it is written.
	flushBytes = 1 << 20
	// turnStagingTime is how long the chunks that a turn has written outlast a crash. It is counted from
	// the latest write, which a claim or a commit follows at once.
	turnStagingTime = 10 * time.Minute
)

// turnChunks implements [savedfile.Chunks] for whichever turn a session is in. New chunks go to the store
// as they come, where a staging holds them until the turn commits. So no large file waits in memory.
type turnChunks struct {
	// The session's sandbox keeps this struct from one turn to the next, and each turn resets it.
	turn *turn
	// upload is the content of the call's upload, if it has one.
	upload *chunk.List
	// known has the chunks that need not be written. It is made at the first Put.
	known map[chunk.Ref]bool
	// claimed are the chunks of the request's own files, which its claim holds.
	claimed []chunk.Ref

	// staging has no name until something is written.
	staging      store.Staging
	pending      []chunk.Chunk
	pendingBytes int
	// quotas apply to the next write.
	quotas store.Quotas
}

func (c *turnChunks) reset(t *turn) { *c = turnChunks{turn: t, quotas: store.Unlimited} }

func (c *turnChunks) Upload() *chunk.List { return c.upload }

func (c *turnChunks) Get(ctx context.Context, ref chunk.Ref) ([]byte, error) {
	return c.turn.manager.store.Chunk(ctx, c.turn.row, ref)
}

func (c *turnChunks) Put(ctx context.Context, each chunk.Chunk) error {
	if c.known == nil {
		c.known = map[chunk.Ref]bool{}
		for _, ref := range c.claimed {
			c.known[ref] = true
		}
		if c.turn.instance != nil { // Otherwise the manifest may be out of date.
			c.addKnown(c.turn.manifest)
		}
	}
	if c.known[each.Ref] {
		return nil
	}
	return c.write(ctx, each)
}

func (c *turnChunks) addKnown(parts manifest) {
	for _, part := range parts {
		for _, ref := range part.chunks {
			c.known[ref] = true
		}
	}
}

func (c *turnChunks) write(ctx context.Context, each chunk.Chunk) error {
	c.known[each.Ref] = true
	each.Data = slices.Clone(each.Data)
	c.pending = append(c.pending, each)
	c.pendingBytes += each.Size
	if c.pendingBytes < flushBytes {
		return nil
	}
	return c.flush(ctx)
}

// flush writes the chunks that are waiting.
func (c *turnChunks) flush(ctx context.Context) error {
	if len(c.pending) == 0 {
		return nil
	}
	if c.staging.Name == "" {
		c.staging.Name = "turn " + check.NewID()
	}
	c.staging.Due = time.Now().Add(turnStagingTime)
	err := c.turn.manager.store.Stage(ctx, c.turn.row, &c.staging, c.pending, c.quotas)
	c.pending = nil
	c.pendingBytes = 0
	c.quotas = store.Unlimited // What has begun within the quotas may finish.
	return err
}

// handOver deletes the staging, whose chunks a claim now holds. The call may outlast it, so what the call
// changes gets a new one.
func (c *turnChunks) handOver(ctx context.Context, claimed []chunk.Ref) {
	if c.staging.Name != "" {
		_ = c.turn.manager.store.Unstage(ctx, c.turn.row, c.staging.Name) // If this fails, it goes when it is due.
	}
	c.forgetStaging()
	c.claimed = claimed
}

// stagings returns the staging's name, if there is one, for a commit that deletes it. Call forgetStaging
// once that has succeeded.
func (c *turnChunks) stagings() []string {
	if c.staging.Name == "" {
		return nil
	}
	return []string{c.staging.Name}
}

// forgetStaging starts afresh, once a commit or a claim has taken over the staging's chunks.
func (c *turnChunks) forgetStaging() {
	c.staging = store.Staging{}
	c.known = nil
	c.claimed = nil
}

// end deletes whatever the turn has written and not committed. If that fails, it goes when it is due.
func (c *turnChunks) end() {
	if c.staging.Name != "" {
		_ = c.turn.manager.store.Unstage(context.Background(), c.turn.row, c.staging.Name)
	}
	*c = turnChunks{}
}

// split stores some content as chunks, and returns their list.
func (c *turnChunks) split(ctx context.Context, content []byte) (*chunk.List, error) {
	list, _, err := chunk.Split(bytes.NewReader(content), chunk.Memo{}, func(each chunk.Chunk) error { return c.Put(ctx, each) })
	return list, err
}

// splitLarge returns parts with each large, whole file replaced by its list. When it returns, all the
// turn's chunks are in the store.
func (c *turnChunks) splitLarge(ctx context.Context, parts map[string][]byte) (_ map[string][]byte, err error) {
	listed := make(map[string][]byte, len(parts))
	for name, value := range parts {
		if entry, ok := regularFile(name, value); ok && len(entry.Data) > savedfile.MaxInline {
			entry.List, err = c.split(ctx, entry.Data)
			if err != nil {
				return nil, err
			}
			entry.Data = nil
			value = entry.Encode()
		}
		listed[name] = value
	}
	return listed, c.flush(ctx)
}
