//go:build linux

package supervisor

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/hostcall"
)

const (
	// attachSocket is in a folder that only root can enter.
	attachSocket = "/tmp/.plimsoll-host/attach"
	listenTime   = 10 * time.Second
	farewellTime = 100 * time.Millisecond
)

// A stream is the way to one host. Each host brings its own, so none meets what is left of
// another's frames.
type stream struct {
	in, out *os.File
	frames  *protocol.Reader
	// lender leads to the process whose standard streams these are, unless they are ours.
	lender net.Conn
}

func newStream(in, out int, lender net.Conn) *stream {
	s := &stream{in: pollable(in), out: pollable(out), lender: lender}
	s.frames = protocol.NewReader(raw{s.in})
	return s
}

func (s *stream) close() {
	_, _ = s.in.Close(), s.out.Close()
	if s.lender != nil {
		_ = s.lender.Close()
	}
}

// offerStream is `plimsoll-guest attach`. It hands its standard input and output to the
// supervisor, and stays until that is done with them, since an engine would close them.
// A supervisor that has only just started is waited for, until ended gives an error.
func offerStream(ended <-chan error) error {
	dial := func() (*net.UnixConn, error) { return net.DialUnix("unix", nil, &net.UnixAddr{Name: attachSocket}) }
	conn, err := dial()
	for start := time.Now(); err != nil && time.Since(start) < listenTime; conn, err = dial() {
		select {
		case err := <-ended:
			return err
		case <-time.After(2 * time.Millisecond):
		}
	}
	if err != nil {
		return err
	}
	if _, _, err = conn.WriteMsgUnix([]byte{0}, unix.UnixRights(0, 1), nil); err == nil {
		_, err = io.Copy(io.Discard, conn)
	}
	return err
}

func listenForStreams() (<-chan *stream, error) {
	if err := os.MkdirAll(path.Dir(attachSocket), 0o700); err != nil {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: attachSocket})
	if err != nil {
		return nil, err
	}
	offers := make(chan *stream)
	go func() {
		for {
			conn, err := listener.AcceptUnix()
			if err != nil {
				time.Sleep(10 * time.Millisecond) // Guest code may have used up the box's descriptors.
			} else if fds := receiveFiles(conn); len(fds) == 2 {
				offers <- newStream(fds[0], fds[1], conn)
			} else {
				_ = conn.Close()
			}
		}
	}()
	return offers, nil
}

func receiveFiles(conn *net.UnixConn) (fds []int) {
	control := make([]byte, unix.CmsgSpace(2*4))
	if _, n, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control); err == nil {
		if messages, _ := unix.ParseSocketControlMessage(control[:n]); len(messages) == 1 {
			fds, _ = unix.ParseUnixRights(&messages[0])
		}
	}
	return fds
}

type request struct {
	*protocol.Message
	// ctx ends when the host interrupts the request.
	ctx       context.Context
	interrupt context.CancelFunc
}

// converse answers one host until its stream ends, or until another host's stream comes,
// which it returns. An error ends the box.
func (b *box) converse(s *stream, offers <-chan *stream) (next *stream, _ error) {
	s.frames.Bound(b.settings.Limits)
	s.frames.MaxBytes += hostcall.MaxAnswer
	requests, ended, answered := make(chan request, 1), make(chan error, 1), make(chan error, 1)
	go func() { ended <- b.receive(s.frames, requests) }()
	go func() {
		var err error
		for r := range requests {
			if err = b.answer(r); err != nil {
				break
			}
		}
		answered <- err
	}()
	select {
	case err := <-answered:
		return nil, err
	case <-ended:
	case next = <-offers:
		_ = s.in.SetReadDeadline(time.Now())
		<-ended
	}
	if b.running.Load() {
		// Nobody will learn what the call did, so no later host could use the box.
		return nil, errors.New("the host went away during a call")
	}
	defer s.close()
	_ = s.out.SetWriteDeadline(time.Now().Add(farewellTime))
	close(requests)
	err := <-answered
	if next != nil {
		_ = b.out.Write(&protocol.Message{Kind: protocol.Evicted})
	}
	return next, err
}

func (b *box) receive(in *protocol.Reader, requests chan<- request) error {
	var current request
	for {
		m, err := in.Read()
		if err != nil {
			return err
		}
		switch {
		case m.Kind == protocol.Answer:
			b.switchboard.deliver(m)
		case m.Kind != protocol.Interrupt:
			b.running.Store(m.Kind == protocol.Exec)
			current = request{Message: m}
			current.ctx, current.interrupt = context.WithCancel(context.Background())
			requests <- current
		case current.Message != nil && m.ID == current.ID:
			current.interrupt()
		}
	}
}
