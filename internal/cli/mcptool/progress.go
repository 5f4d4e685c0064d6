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
	progressBytes  = 2 << 10
)

// reportProgress sends a call's newest output until stop is called. Output is dropped, never queued,
// so a slow client holds up no sandbox.
func reportProgress(ctx context.Context, to *mcp.ServerSession, token any) (onOutput func(sandbox.Chunk), stop func()) {
	var live liveOutput
	var sender sync.WaitGroup
	done := make(chan struct{})
	sender.Go(func() {
		ticker := time.NewTicker(progressEvery)
		defer ticker.Stop()
		for count, sent := 0.0, time.Now(); ; {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
			if text := live.take(); text != "" || time.Since(sent) >= heartbeatEvery {
				count, sent = count+1, time.Now()
				if to.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: count, Message: text}) != nil {
					return
				}
			}
		}
	})
	return live.add, func() {
		close(done)
		sender.Wait()
	}
}

// liveOutput keeps the streams apart, since a chunk may end in the middle of a character.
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

func (l *liveOutput) take() (text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, stream := range l.streams {
		ready := withoutSplitEnd(stream)
		text, l.streams[i] = text+string(ready), stream[len(ready):]
	}
	return text
}
