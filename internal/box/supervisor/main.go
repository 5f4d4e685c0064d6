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
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
)

// The image's layout.
const (
	home    = "/opt/plimsoll"
	workDir = "/work"
)

// firstHostTime is how long a box that was started without a stream waits for one.
const firstHostTime = 2 * time.Minute

// Main runs the command and returns its exit code.
func Main() int {
	var err error
	switch command := strings.Join(os.Args[1:min(2, len(os.Args))], ""); {
	case command == "probe":
		err = json.NewEncoder(os.Stdout).Encode(probe())
	case command == "attach":
		err = offerStream(nil)
	case command == "enclose" && len(os.Args) == 3:
		err = enclose(os.Args[2])
	case command == "inspect" && len(os.Args) == 4:
		err = inspect(os.Args[2], os.Args[3])
	case os.Getpid() != 1:
		// It signals every process that it can see.
		err = errors.New("this program runs only as the first process of a box")
	default:
		err = serve(command == "await")
	}
	if err != nil && !errors.Is(err, io.EOF) {
		fmt.Fprintln(os.Stderr, "plimsoll-guest:", err)
		return 1
	}
	return 0
}

// serve returns when the host has gone away and no other has come in time, which ends the box.
// With await, even the first host attaches: some engines keep a log of the standard output.
func serve(await bool) error {
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE) // Ignoring it would pass that on to guest code.
	offers, err := listenForStreams()
	if err != nil {
		return err
	}
	var s *stream
	if !await {
		s = newStream(0, 1, nil)
	} else if s = nextStream(offers, firstHostTime); s == nil {
		return errors.New("no host came")
	}
	hello, err := s.frames.Read()
	if err != nil {
		return err
	}
	if hello.Settings == nil || hello.Settings.Version != protocol.Version {
		return fmt.Errorf("this image speaks protocol %d and the host does not: rebuild it with make docker-images", protocol.Version)
	}
	b, err := newBox(hello.Settings, protocol.NewWriter(raw{s.out}))
	if err != nil {
		return err
	}
	if err := b.out.Write(&protocol.Message{Kind: protocol.Done, ID: hello.ID, Detail: describeKernel()}); err != nil {
		return err
	}
	for {
		if s, err = b.converse(s, offers); err != nil {
			return err
		}
		if s == nil {
			if s = nextStream(offers, b.linger); s == nil {
				return nil
			}
		}
		b.out.Reset(raw{s.out})
		b.stranger = true
	}
}

func nextStream(offers <-chan *stream, patience time.Duration) *stream {
	select {
	case s := <-offers:
		return s
	case <-time.After(patience):
		return nil
	}
}
