//go:build linux

// Package runner is plimsoll-judge: a trial's judge as a process in a box, under a user of its
// own. It is apart from the supervisor so that a box without a trial never loads wazero.
package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/dispatch"
	"github.com/plimsoll-sandbox/plimsoll/internal/frame"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Main runs the command and returns its exit code.
func Main() int {
	ctx, shelf := context.Background(), shelf("/opt/plimsoll/simulators")
	var err error
	switch strings.Join(os.Args[1:], " ") {
	case "compile":
		err = shelf.compile(ctx)
	case "list":
		err = report(func(out *frame.Writer) error { return shelf.list(ctx, out) })
	case "play":
		err = report(func(out *frame.Writer) error { return play(ctx, shelf, out) })
	default:
		err = errors.New("usage: plimsoll-judge compile")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "plimsoll-judge:", err)
		return 1
	}
	return 0
}

// report tells the supervisor if the work fails.
func report(work func(*frame.Writer) error) error {
	out := frame.NewWriter(os.NewFile(frame.JudgeReports, "reports"))
	err := work(out)
	if err == nil {
		return nil
	}
	problem := frame.Failed
	if refusal, ok := errors.AsType[*sandbox.Refusal](err); ok {
		if err = refusal.Err; refusal.Reason == sandbox.ReasonRequest {
			problem = frame.BadScenario
		}
	}
	return out.Write(&frame.Message{Kind: frame.Refused, Problem: problem, Detail: dispatch.Clip(err.Error(), 1024)})
}
