//go:build linux

// Package supervisor is plimsoll-guest. It owns a box's interpreters, files, deadlines
// and stray processes. It runs as root, and all guest code runs as another user, so
// nothing that the code does can reach the stream to the host.
package supervisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/internal/frame"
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
	case len(os.Args) == 2 && os.Args[1] == "attach":
		err = offerStream()
	case os.Getpid() != 1:
		// It signals every process that it can see.
		err = errors.New("this program runs only as the first process of a box")
	default:
		err = serve(newStream(0, 1, nil))
	}
	if err != nil && !errors.Is(err, io.EOF) {
		fmt.Fprintln(os.Stderr, "plimsoll-guest:", err)
		return 1
	}
	return 0
}

// serve returns when the host has gone away and no other has come in time, which ends the box.
func serve(s *stream) error {
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE) // Ignoring it would pass that on to guest code.
	hello, err := s.frames.Read()
	if err != nil {
		return err
	}
	if hello.Settings == nil || hello.Settings.Version != frame.Version {
		return fmt.Errorf("this image speaks protocol %d and the host does not: rebuild it with make docker-images", frame.Version)
	}
	offers, err := listenForStreams()
	if err != nil {
		return err
	}
	b, err := newBox(hello.Settings, frame.NewWriter(raw{s.out}))
	if err != nil {
		return err
	}
	if err := b.out.Write(&frame.Message{Kind: frame.Done, ID: hello.ID}); err != nil {
		return err
	}
	for {
		if s, err = b.converse(s, offers); err != nil {
			return err
		}
		if s == nil {
			select {
			case s = <-offers:
			case <-time.After(b.linger):
				return nil
			}
		}
		b.out.Reset(raw{s.out})
		b.stranger = true
	}
}
