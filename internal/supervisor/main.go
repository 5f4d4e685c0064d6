//go:build linux

// Package supervisor is plimsoll-guest. It owns a box's interpreters, files, deadlines
// and stray processes. It runs as root, and all guest code runs as another user, so
// nothing that the code does can reach the stream to the host.
package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/plimsoll-sandbox/plimsoll/internal/frame"
	"github.com/plimsoll-sandbox/plimsoll/internal/hostcall"
)

// The image's layout.
const (
	home    = "/opt/plimsoll"
	workDir = "/work"
)

// Main runs the command and returns its exit code.
func Main() int {
	var err error
	switch {
	case len(os.Args) == 2 && os.Args[1] == "probe":
		err = json.NewEncoder(os.Stdout).Encode(probe())
	case os.Getpid() != 1:
		// It signals every process that it can see.
		err = errors.New("this program runs only as the first process of a box")
	default:
		err = serve(frame.NewReader(pollable(0)), frame.NewWriter(os.Stdout))
	}
	if err != nil && !errors.Is(err, io.EOF) {
		fmt.Fprintln(os.Stderr, "plimsoll-guest:", err)
		return 1
	}
	return 0
}

type request struct {
	*frame.Message
	// ctx ends when the host interrupts the request.
	ctx       context.Context
	interrupt context.CancelFunc
}

// serve returns when the host goes away, which ends the box.
func serve(in *frame.Reader, out *frame.Writer) error {
	hello, err := in.Read()
	if err != nil {
		return err
	}
	if hello.Settings == nil || hello.Settings.Version != frame.Version {
		return fmt.Errorf("this image speaks protocol %d and the host does not: rebuild it with make docker-images", frame.Version)
	}
	in.Bound(hello.Settings.Limits)
	in.MaxBytes += hostcall.MaxAnswer
	b, err := newBox(hello.Settings, out)
	if err != nil {
		return err
	}
	if err := out.Write(&frame.Message{Kind: frame.Done, ID: hello.ID}); err != nil {
		return err
	}

	failed, requests := make(chan error, 2), make(chan request, 1)
	go func() { failed <- receive(in, requests, &b.switchboard) }()
	go func() {
		for r := range requests {
			if err := b.answer(r); err != nil {
				failed <- err
			}
		}
	}()
	return <-failed
}

func receive(in *frame.Reader, requests chan<- request, board *switchboard) error {
	var current request
	for {
		m, err := in.Read()
		if err != nil {
			return err
		}
		switch {
		case m.Kind == frame.Answer:
			board.deliver(m)
		case m.Kind != frame.Interrupt:
			current = request{Message: m}
			current.ctx, current.interrupt = context.WithCancel(context.Background())
			requests <- current
		case current.Message != nil && m.ID == current.ID:
			current.interrupt()
		}
	}
}
