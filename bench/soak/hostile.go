package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	spin  = "for (;;);"
	flood = `for (;;) console.log("x".repeat(4096))`
	brief = 200 * time.Millisecond
	// forever is longer than patience, so a run that a cancel misses shows as a hang or a leak.
	forever = 5 * time.Minute
	// keptOutput is the daemon's PLIMSOLL_MAX_OUTPUT_BYTES.
	keptOutput = 1 << 20
)

// A hostile cell runs fresh or in the caller's session, whose counters must come through as its flags say.
type hostile struct {
	code     string
	timeout  time.Duration
	outcomes []sandbox.Outcome
	cancel   bool
}

func outcomes(all ...sandbox.Outcome) []sandbox.Outcome { return all }

var (
	endlessLoop   = hostile{code: spin, timeout: brief, outcomes: outcomes(sandbox.OutcomeTimeout)}
	outputFlood   = hostile{code: flood, timeout: brief, outcomes: outcomes(sandbox.OutcomeTimeout)}
	cancelled     = hostile{code: spin, timeout: forever, outcomes: outcomes(sandbox.OutcomeInterrupted), cancel: true}
	deepRecursion = hostile{code: "(function down() { down() })()", outcomes: outcomes(sandbox.OutcomeError)}
	deafLoop      = hostile{
		code: "Array.prototype.reverse.call({ length: 2 ** 53 - 1 })", timeout: brief, outcomes: outcomes(sandbox.OutcomeTimeout),
	}
	memoryHog = hostile{
		code:    "(() => { const hog = []; for (;;) hog.push(new Uint8Array(1 << 22).fill(1)) })()",
		timeout: 2 * time.Minute, outcomes: outcomes(sandbox.OutcomeOutOfMemory),
	}
	forkBomb = hostile{
		code:    `require("child_process").spawn("bash", ["-c", "f() { f | f & }; f"], { stdio: "ignore" });` + spin,
		timeout: time.Second, outcomes: outcomes(sandbox.OutcomeTimeout, sandbox.OutcomeOutOfMemory),
	}
	strayProcess = hostile{
		code:     `require("child_process").spawn("sleep", ["600"], { detached: true, stdio: "ignore" }).unref()`,
		outcomes: outcomes(sandbox.OutcomeOK),
	}
)

func (h hostile) run(c *caller, ctx context.Context) (err error) { //nolint:revive // The order is that of a method expression.
	if h.cancel {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		time.AfterFunc(time.Duration(c.random.Int64N(int64(2*brief))), cancel)
	}
	var res sandbox.Result
	req, sent := sandbox.Request{Code: h.code, Timeout: h.timeout}, time.Now()
	if c.random.IntN(2) == 0 {
		res, err = c.inSession(ctx, req)
	} else {
		res, err = c.call(ctx, c.client.Sandbox, req)
	}
	switch kept := len(res.Stdout.Head) + len(res.Stdout.Tail); {
	case h.cancel && connect.CodeOf(err) == connect.CodeCanceled:
		return nil
	case err != nil:
		return err
	case kept > keptOutput:
		return fmt.Errorf("the result keeps %d bytes of output", kept)
	}
	return c.expect(&res, sent, h.outcomes...)
}

// stampede sends more calls than can run or wait, and hangs up on them all at the first refusal.
func (c *caller) stampede(ctx context.Context) error {
	desc, err := c.client.Describe(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	failures := make([]error, desc.ConcurrentRuns+queueLength+1)
	var refused atomic.Bool
	var all sync.WaitGroup
	for i := range failures {
		all.Go(func() {
			defer cancel()
			sent := time.Now()
			res, err := c.call(ctx, c.client.Sandbox, sandbox.Request{Code: spin, Timeout: forever})
			if err == nil {
				err = c.expect(&res, sent)
			}
			if reason, _ := sandbox.NotDispatchedReason(err); reason == sandbox.ReasonCapacity && ctx.Err() == nil {
				refused.Store(true)
			}
			if !errors.Is(err, errExcused) && connect.CodeOf(err) != connect.CodeCanceled {
				failures[i] = err
			}
		})
	}
	all.Wait()
	if err := errors.Join(failures...); err != nil || refused.Load() {
		return err
	}
	return errExcused
}
