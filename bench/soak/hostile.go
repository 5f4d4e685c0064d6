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

// This file has the acts that run into the daemon's limits on time, memory, output, processes and slots.

const (
	spinCode     = "for (;;);"
	floodCode    = `for (;;) console.log("x".repeat(4096))`
	shortTimeout = 200 * time.Millisecond
	// longTimeout is longer than maxWait, so a run that a cancel fails to stop shows as a hang or a leak.
	longTimeout = 5 * time.Minute
	// keptOutput is the daemon's PLIMSOLL_MAX_OUTPUT_BYTES.
	keptOutput = 1 << 20
)

// A hostileCell is code that misbehaves. It runs, at random, in a fresh sandbox or in the caller's session,
// where the counters must survive as the result's state flags say.
type hostileCell struct {
	code    string
	timeout time.Duration
	// outcomes are those that are acceptable.
	outcomes []sandbox.Outcome
	// cancel makes the caller cancel the call after a short random time.
	cancel bool
}

func outcomes(all ...sandbox.Outcome) []sandbox.Outcome { return all }

var (
	endlessLoop    = hostileCell{code: spinCode, timeout: shortTimeout, outcomes: outcomes(sandbox.OutcomeTimeout)}
	outputFlood    = hostileCell{code: floodCode, timeout: shortTimeout, outcomes: outcomes(sandbox.OutcomeTimeout)}
	cancelled      = hostileCell{code: spinCode, timeout: longTimeout, outcomes: outcomes(sandbox.OutcomeInterrupted), cancel: true}
	deepRecursion  = hostileCell{code: "(function down() { down() })()", outcomes: outcomes(sandbox.OutcomeError)}
	nonPollingLoop = hostileCell{
		code:     "Array.prototype.reverse.call({ length: 2 ** 53 - 1 })",
		timeout:  shortTimeout,
		outcomes: outcomes(sandbox.OutcomeTimeout),
	}
	memoryHog = hostileCell{
		code:     "(() => { const hog = []; for (;;) hog.push(new Uint8Array(1 << 22).fill(1)) })()",
		timeout:  2 * time.Minute,
		outcomes: outcomes(sandbox.OutcomeOutOfMemory),
	}
	forkBomb = hostileCell{
		code:     `require("child_process").spawn("bash", ["-c", "f() { f | f & }; f"], { stdio: "ignore" });` + spinCode,
		timeout:  time.Second,
		outcomes: outcomes(sandbox.OutcomeTimeout, sandbox.OutcomeOutOfMemory),
	}
	strayProcess = hostileCell{
		code:     `require("child_process").spawn("sleep", ["600"], { detached: true, stdio: "ignore" }).unref()`,
		outcomes: outcomes(sandbox.OutcomeOK),
	}
)

func (h hostileCell) run(c *caller, ctx context.Context) (err error) { //nolint:revive // The order is that of a method expression.
	if h.cancel {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		time.AfterFunc(time.Duration(c.random.Int64N(int64(2*shortTimeout))), cancel)
	}
	var res sandbox.Result
	req := sandbox.Request{Code: h.code, Timeout: h.timeout}
	sent := time.Now()
	if c.random.IntN(2) == 0 {
		res, err = c.inSession(ctx, req)
	} else {
		res, err = c.call(ctx, c.client.Sandbox, req)
	}
	kept := len(res.Stdout.Head) + len(res.Stdout.Tail)
	switch {
	case h.cancel && connect.CodeOf(err) == connect.CodeCanceled:
		return nil
	case err != nil:
		return err
	case kept > keptOutput:
		return fmt.Errorf("the result keeps %d bytes of output", kept)
	}
	return c.expect(&res, sent, h.outcomes...)
}

// stampede sends more calls than can run or wait. One must be refused for capacity, and then the others are
// cancelled.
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
			res, err := c.call(ctx, c.client.Sandbox, sandbox.Request{Code: spinCode, Timeout: longTimeout})
			if err == nil {
				err = c.expect(&res, sent) // These calls never end by themselves, so no outcome is acceptable.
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
