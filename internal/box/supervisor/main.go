//go:build linux

// Package supervisor is plimsoll-guest, the first process of a box. It runs the interpreters, enforces
// deadlines, reads and writes the work directory, and kills the processes that guest code leaves
// behind. It runs as root and all guest code runs as another user, so that code cannot reach the stream
// to the host.
//
// A request arrives in stream.go, and box.go dispatches it. exec.go runs a call, as a cell (cell.go), a
// project (project.go) or a trial (trial.go). In a session, session.go then reports the files that
// changed.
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

// Main runs the subcommand in os.Args, and returns the exit code. With no subcommand, or with "await",
// it is the supervisor.
func Main() int {
	var err error
	command := strings.Join(os.Args[1:min(2, len(os.Args))], "")
	switch {
	case command == "probe":
		err = json.NewEncoder(os.Stdout).Encode(probe())
	case command == "attach":
		err = offerStream(nil)
	case command == "enclose" && len(os.Args) == 3:
		err = enclose(os.Args[2])
	case command == "inspect" && len(os.Args) == 4:
		err = inspect(os.Args[2], os.Args[3])
	case os.Getpid() != 1:
		// The supervisor signals every process that it can see, so it must never run outside a box.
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

// serve answers one host after another. It returns when a host has gone and no other has attached in
// time, which ends the box.
//
// The first host uses standard input and output, unless await is set. Then it attaches as later hosts
// do, which is for engines that keep a log of a container's standard output.
func serve(await bool) error {
	// SIGPIPE is caught and not ignored, because child processes would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	offers, err := listenForStreams()
	if err != nil {
		return err
	}
	var s *stream
	if await {
		s = nextStream(offers, firstHostTime)
	} else {
		s = newStream(0, 1, nil)
	}
	if s == nil {
		return errors.New("no host came")
	}
	hello, err := s.frames.Read()
	if err != nil {
		return err
	}
	if hello.Settings == nil || hello.Settings.Version != protocol.Version {
		return fmt.Errorf("this image speaks protocol %d and the host does not: rebuild it with make docker-images", protocol.Version)
	}
	b, err := newBox(hello.Settings, protocol.NewWriter(rawIO{s.out}))
	if err != nil {
		return err
	}
	if err := b.out.Write(&protocol.Message{Kind: protocol.Done, ID: hello.ID, Detail: describeKernel()}); err != nil {
		return err
	}
	for {
		next, err := b.serveStream(s, offers)
		if err != nil {
			return err
		}
		s = b.nextHost(s, next, offers)
		if s == nil {
			return nil
		}
		b.out.Reset(rawIO{s.out})
		b.awaitingAttach = true
	}
}

// nextHost returns the stream of the host that follows the one on last, or nil if none comes in time. next is
// set if that host has come already.
func (b *box) nextHost(last, next *stream, offers <-chan *stream) *stream {
	if next == nil && b.settings.NamedPipes {
		if last.reopen(b.linger) {
			return last
		}
		return nil
	}
	last.close()
	if next != nil {
		return next
	}
	return nextStream(offers, b.linger)
}

// nextStream returns nil if no host attaches in time.
func nextStream(offers <-chan *stream, timeout time.Duration) *stream {
	select {
	case s := <-offers:
		return s
	case <-time.After(timeout):
		return nil
	}
}
