package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/wait"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file stops a session's call, and says so when it could not.

const (
	// interruptWait is how long a cancelled call still waits for its result.
	interruptWait = 5 * time.Second
	// An Interrupt is repeated after interruptPoll if it did not find its call, and after interruptRetry if it failed.
	interruptPoll  = 50 * time.Millisecond
	interruptRetry = 500 * time.Millisecond
)

// A NotStoppedError means that a session's call was cancelled and no result came, so its code may still be
// running. It goes on until it ends, its time limit passes, or [Session.Interrupt] reaches it.
type NotStoppedError struct {
	// RequestID names the call, for [Session.Interrupt] and [Session.Call].
	RequestID string
	// Problem says what came of the request to stop it. It is text, because a wrapped refusal would look as if
	// the call itself had never run.
	Problem string
	// Err is what ended the wait for the result.
	Err error
}

// Error implements error.
func (e *NotStoppedError) Error() string {
	return "the code may have run: it may still be running, because " + e.Problem
}

// Unwrap returns Err.
func (e *NotStoppedError) Unwrap() error { return e.Err }

// Interrupt asks the daemon to stop the call with this request ID, whichever client sent it, and reports whether
// the daemon has seen that call. Only the call's result, from [Session.Call], shows that it has stopped.
func (s *Session) Interrupt(ctx context.Context, requestID string) (found bool, err error) {
	return s.interruptWhile(ctx, requestID, mayBeRestarting)
}

func (s *Session) interruptWhile(ctx context.Context, requestID string, retry func(error) bool) (found bool, err error) {
	msg := &pb.InterruptRequest{Protocol: protoconv.Protocol, SessionId: s.id, RequestId: requestID}
	res, _, err := askWhile(ctx, s.client, s.client.rpc.Interrupt, msg, retry)
	return res.GetFound(), err
}

// An interrupter stops one call if its caller cancels it.
type interrupter struct {
	requestID string
	// stop must be called when the call has ended.
	stop func()

	mu sync.Mutex
	// problem is what came of the latest Interrupt.
	problem string
}

// interruptOnCancel returns a context that outlives ctx for long enough to interrupt the call and get its result.
func (s *Session) interruptOnCancel(ctx context.Context, requestID string) (context.Context, *interrupter) {
	i := &interrupter{requestID: requestID, stop: func() {}, problem: "the request to stop it got no answer"}
	if ctx.Done() == nil {
		return ctx, i
	}
	outer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	unwatch := context.AfterFunc(ctx, func() {
		time.AfterFunc(interruptWait, cancel)
		i.repeat(outer, s)
	})
	i.stop = func() {
		unwatch()
		cancel()
	}
	return outer, i
}

// repeat sends Interrupt until it finds the call, which may still be on its way to the daemon.
func (i *interrupter) repeat(ctx context.Context, s *Session) {
	for {
		found, err := s.interruptWhile(ctx, i.requestID, never)
		if ctx.Err() != nil {
			return // This client cut the attempt short, so the one before says more.
		}
		i.mu.Lock()
		i.problem = interruptProblem(found, err)
		i.mu.Unlock()
		pause := interruptPoll
		if err != nil {
			pause = interruptRetry
		}
		if found || !wait.For(ctx, pause) {
			return
		}
	}
}

func interruptProblem(found bool, err error) string {
	refusal, refused := errors.AsType[*sandbox.Refusal](err)
	switch {
	case refused:
		return fmt.Sprintf("the request to stop it was refused: %v", refusal.Err)
	case err != nil:
		return fmt.Sprintf("the request to stop it failed: %v", err)
	case found:
		return "the daemon took the request to stop it, but no result came"
	default:
		return "the daemon did not find the call to stop"
	}
}

// explain turns the error of a call into a [NotStoppedError], if its caller cancelled it and nothing shows
// that it has ended.
func (i *interrupter) explain(caller context.Context, err error) error {
	_, refused := errors.AsType[*sandbox.Refusal](err)
	_, answered := errors.AsType[*record.Error](err)
	if caller.Err() == nil || refused || answered {
		return err
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	return &NotStoppedError{RequestID: i.requestID, Problem: i.problem, Err: err}
}
