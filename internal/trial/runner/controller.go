//go:build linux

package runner

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
)

// A controllerConn is a packet socket to one controller. Its messages are little-endian float64.
//
// The judge sends an observation, and the controller answers with the number of the tick and then its
// action. Before the first observation, the controller sends tick 0 with no action, to say that it is
// ready. A controller that fails sends -1, and then its problem as text.
//
// A tick costs two system calls on each side, and the kernel enforces the time limit.
type controllerConn struct {
	fd      int
	timeout time.Duration
	tick    int
	buffer  [4 << 10]byte
}

var (
	errHungUp  = errors.New(protocol.HungUp)
	errGarbled = errors.New("it wrote what is no answer on its line to the judge")
)

// nextController waits for the supervisor to pass in the next controller's socket.
func nextController() (*controllerConn, error) {
	control := make([]byte, unix.CmsgSpace(4))
	for {
		_, n, _, _, err := unix.Recvmsg(protocol.JudgeSockets, make([]byte, 1), control, 0)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if messages, _ := unix.ParseSocketControlMessage(control[:max(n, 0)]); len(messages) == 1 {
			if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 1 {
				return &controllerConn{fd: fds[0]}, nil
			}
		}
		return nil, errHungUp
	}
}

func (c *controllerConn) close() { _ = unix.Close(c.fd) }

// awaitReady waits until the controller is ready, and then sets the time limit for each of its answers.
func (c *controllerConn) awaitReady(timeout time.Duration) error {
	n, err := unix.Read(c.fd, c.buffer[:])
	for errors.Is(err, unix.EINTR) {
		n, err = unix.Read(c.fd, c.buffer[:])
	}
	if _, err := parseAnswer(c.buffer[:max(n, 0)], 0); err != nil {
		return err
	}
	c.timeout = timeout
	return c.setTimeout(timeout)
}

func (c *controllerConn) setTimeout(d time.Duration) error {
	limit := unix.NsecToTimeval(d.Nanoseconds())
	return unix.SetsockoptTimeval(c.fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &limit)
}

// ask sends an observation, and returns the controller's action. It makes raw system calls, because
// Go's scheduler has nothing else to run, and under gVisor would change threads at each call.
func (c *controllerConn) ask(observation []float64) ([]float64, error) {
	message := c.buffer[:0]
	for _, value := range observation {
		message = binary.LittleEndian.AppendUint64(message, math.Float64bits(value))
	}
	c.tick++
	// The send does not wait: only a controller that answers without reading can fill the socket.
	_, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(c.fd), uintptr(unsafe.Pointer(&c.buffer)), uintptr(len(message)),
		unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
	if errno != 0 {
		return nil, errHungUp
	}
	deadline := time.Now().Add(c.timeout)
	shortened := false
	for {
		n, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(c.fd), uintptr(unsafe.Pointer(&c.buffer)), uintptr(len(c.buffer)))
		left := time.Until(deadline)
		switch {
		case left <= 0:
			return nil, fmt.Errorf("it did not answer within %s", c.timeout)
		case errno == unix.EINTR || errno == unix.EAGAIN:
			// The read ended early. The next may wait only for the time that is left.
			shortened = c.setTimeout(left) == nil
		case errno != 0:
			return nil, errHungUp
		default:
			if shortened {
				_ = c.setTimeout(c.timeout) // If not, a later read only wakes early.
			}
			return parseAnswer(c.buffer[:n], c.tick)
		}
	}
}

// parseAnswer returns the action in a controller's message, which must be for that tick.
func parseAnswer(message []byte, tick int) (action []float64, _ error) {
	number := func(at int) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(message[at:])) }
	switch {
	case len(message) == 0:
		return nil, errHungUp
	case len(message) > 8 && number(0) == -1:
		return nil, errors.New(string(message[8:]))
	case len(message)%8 != 0 || number(0) != float64(tick):
		return nil, errGarbled
	}
	for at := 8; at < len(message); at += 8 {
		action = append(action, number(at))
	}
	return action, nil
}
