package client_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/plimsoll-sandbox/plimsoll/client"
	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/server"
)

const sleeper = "console.log('started'); await new Promise((done) => setTimeout(done, 55_000))"

func TestACallThatCouldNotBeStoppedSaysSo(t *testing.T) {
	daemon := Serve(t, server.Config{})
	for problem, onInterrupt := range map[string]func(context.Context) (*pb.InterruptResponse, error){
		"was refused: the token has ended": func(ctx context.Context) (*pb.InterruptResponse, error) {
			return nil, protoconv.EncodeError(sandbox.Refuse(sandbox.ReasonPermission, "the token has ended"), requestID(ctx))
		},
		"failed: unavailable: no route": func(context.Context) (*pb.InterruptResponse, error) {
			return nil, connect.NewError(connect.CodeUnavailable, errors.New("no route"))
		},
		"got no answer": func(ctx context.Context) (*pb.InterruptResponse, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		},
		"did not find the call": func(context.Context) (*pb.InterruptResponse, error) { return &pb.InterruptResponse{}, nil },
	} {
		t.Run(problem, func(t *testing.T) {
			t.Parallel()
			direct := Must(Client(t, daemon.URL, "a").OpenSession(t.Context(), client.SessionOptions{Key: problem}))
			url := (&proxy{onInterrupt: onInterrupt}).start(t, daemon.URL)
			session := Must(Client(t, url, "a").Session(t.Context(), direct.ID()))
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			req := JS(sleeper)
			req.Timeout = time.Minute
			req.OnOutput = func(sandbox.Chunk) { cancel() }

			_, err := session.Run(ctx, req)
			notStopped, ok := errors.AsType[*client.NotStoppedError](err)
			_, nothingRan := sandbox.NotDispatchedReason(err)
			if !ok || nothingRan || !strings.Contains(err.Error(), "may still be running") || !strings.Contains(err.Error(), problem) {
				t.Fatal("got", err)
			}
			want := sandbox.UnfinishedCall{RequestID: notStopped.RequestID, Running: true, Language: sandbox.LanguageJavaScript, Code: sleeper}
			if got := Must(direct.Unfinished(t.Context())); len(got) != 1 || got[0] != want {
				t.Errorf("the unfinished calls are %+v", got)
			}
			if Must(direct.Interrupt(t.Context(), "another")) || !Must(direct.Interrupt(t.Context(), notStopped.RequestID)) {
				t.Error("Interrupt did not tell the call from one that was never sent")
			}
			_, res, err := direct.Call(t.Context(), notStopped.RequestID)
			if Must(res, err).Outcome != sandbox.OutcomeInterrupted {
				t.Error("it ended as", res.Outcome)
			}
		})
	}
}
