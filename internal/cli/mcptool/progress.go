package mcptool

import (
	"context"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	progressEvery = 200 * time.Millisecond
	// heartbeatEvery lets a client that restarts its timeout on progress wait for a silent cell.
	heartbeatEvery = 5 * time.Second
	// progressBytes is how much of each stream one notification holds.
	progressBytes = 2 << 10
)

// reportProgress sends a call's latest output as progress notifications, until stop is called. Older
// output is dropped and never queued, so a slow client does not slow the sandbox.
func reportProgress(ctx context.Context, to *mcp.ServerSession, token any) (onOutput func(sandbox.Chunk), stop func()) {
	var live liveOutput
	var sender sync.WaitGroup
	done := make(chan struct{})
	sender.Go(func() {
		ticker := time.NewTicker(progressEvery)
		defer ticker.Stop()
		count := 0.0 // MCP requires the progress to grow with each notification.
		lastSent := time.Now()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
			text := live.take()
			if text == "" && time.Since(lastSent) < heartbeatEvery {
				continue
			}
			count++
			lastSent = time.Now()
			params := &mcp.ProgressNotificationParams{ProgressToken: token, Progress: count, Message: text}
			if err := to.NotifyProgress(ctx, params); err != nil {
				return
			}
		}
	})
	return live.add, func() {
		close(done)
		sender.Wait()
	}
}

// liveOutput holds the output that has not been sent yet. It keeps stdout and stderr apart, because a
// chunk may end in the middle of a character.
type liveOutput struct {
	mu      sync.Mutex
	streams [2][]byte
}

func (l *liveOutput) add(chunk sandbox.Chunk) {
	l.mu.Lock()
	defer l.mu.Unlock()
	stream := &l.streams[chunk.Stream-sandbox.Stdout]
	*stream = append(*stream, chunk.Data...)
	if extra := len(*stream) - progressBytes; extra > 0 {
		*stream = withoutSplitStart((*stream)[extra:])
	}
}

// take removes and returns the whole characters. An incomplete one waits for its remaining bytes.
func (l *liveOutput) take() (text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, stream := range l.streams {
		ready := withoutSplitEnd(stream)
		text += string(ready)
		l.streams[i] = stream[len(ready):]
	}
	return text
}
