//go:build linux

// Package runner is plimsoll-judge, which runs a trial's judge as a process in a box, under a user of
// its own. It is a separate program from the supervisor, so that a box without a trial never loads
// wazero.
package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/result"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Main runs the command and returns its exit code.
func Main() int {
	ctx := context.Background()
	simulators := simulatorDir("/opt/plimsoll/simulators")
	var err error
	switch strings.Join(os.Args[1:], " ") {
	case "compile":
		err = simulators.compile(ctx)
	case "list":
		err = report(func(out *protocol.Writer) error { return simulators.list(ctx, out) })
	case "play":
		err = report(func(out *protocol.Writer) error { return play(ctx, simulators, out) })
	default:
		err = errors.New("usage: plimsoll-judge compile")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "plimsoll-judge:", err)
		return 1
	}
	return 0
}

// report runs work with the stream to the supervisor, and sends a Refused if it fails.
func report(work func(*protocol.Writer) error) error {
	out := protocol.NewWriter(os.NewFile(protocol.JudgeReports, "reports"))
	err := work(out)
	if err == nil {
		return nil
	}
	problem := protocol.Failed
	if refusal, ok := errors.AsType[*sandbox.Refusal](err); ok {
		err = refusal.Err
		if refusal.Reason == sandbox.ReasonRequest {
			problem = protocol.BadScenario
		}
	}
	return out.Write(&protocol.Message{
		Kind:    protocol.Refused,
		Problem: problem,
		Detail:  result.Clip(err.Error(), 1024),
	})
}
