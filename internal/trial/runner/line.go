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

// A line is a packet socket to one controller, which carries little-endian float64. The judge
// sends an observation. The controller sends the number of its turn and then its action, starting
// with turn 0 and no action to say that it is ready. Or it sends -1, and then its problem as text.
//
// A tick is two system calls on each side, and the kernel keeps the time limit.
type line struct {
	fd       int
	patience time.Duration
	turn     int
	buffer   [4 << 10]byte
}

var (
	errHungUp  = errors.New(protocol.HungUp)
	errGarbled = errors.New("it wrote what is no answer on its line to the judge")
)

func nextLine() (*line, error) {
	control := make([]byte, unix.CmsgSpace(4))
	for {
		_, n, _, _, err := unix.Recvmsg(protocol.JudgeLines, make([]byte, 1), control, 0)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if messages, _ := unix.ParseSocketControlMessage(control[:max(n, 0)]); len(messages) == 1 {
			if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 1 {
				return &line{fd: fds[0]}, nil
			}
		}
		return nil, errHungUp
	}
}

func (l *line) close() { _ = unix.Close(l.fd) }

// greet waits until the controller is ready, and then starts to limit its time.
func (l *line) greet(patience time.Duration) error {
	n, err := unix.Read(l.fd, l.buffer[:])
	for errors.Is(err, unix.EINTR) {
		n, err = unix.Read(l.fd, l.buffer[:])
	}
	if _, err := parseAnswer(l.buffer[:max(n, 0)], 0); err != nil {
		return err
	}
	l.patience = patience
	return l.limit(patience)
}

func (l *line) limit(d time.Duration) error {
	limit := unix.NsecToTimeval(d.Nanoseconds())
	return unix.SetsockoptTimeval(l.fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &limit)
}

// ask makes its calls unseen by Go's scheduler, which has nothing else to run, and under
// gVisor would change threads at each.
func (l *line) ask(observation []float64) ([]float64, error) {
	message := l.buffer[:0]
	for _, value := range observation {
		message = binary.LittleEndian.AppendUint64(message, math.Float64bits(value))
	}
	l.turn++
	// It does not wait, since only a controller that answers without reading can fill the socket.
	if _, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(l.fd), uintptr(unsafe.Pointer(&l.buffer)), uintptr(len(message)),
		unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0); errno != 0 {
		return nil, errHungUp
	}
	deadline, shortened := time.Now().Add(l.patience), false
	for {
		n, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(l.fd), uintptr(unsafe.Pointer(&l.buffer)), uintptr(len(l.buffer)))
		switch left := time.Until(deadline); {
		case left <= 0:
			return nil, fmt.Errorf("it did not answer within %s", l.patience)
		case errno == unix.EINTR || errno == unix.EAGAIN:
			shortened = l.limit(left) == nil
		case errno != 0:
			return nil, errHungUp
		default:
			if shortened {
				_ = l.limit(l.patience) // If not, a later read only wakes early.
			}
			return parseAnswer(l.buffer[:n], l.turn)
		}
	}
}

func parseAnswer(message []byte, turn int) (action []float64, _ error) {
	number := func(at int) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(message[at:])) }
	switch {
	case len(message) == 0:
		return nil, errHungUp
	case len(message) > 8 && number(0) == -1:
		return nil, errors.New(string(message[8:]))
	case len(message)%8 != 0 || number(0) != float64(turn):
		return nil, errGarbled
	}
	for at := 8; at < len(message); at += 8 {
		action = append(action, number(at))
	}
	return action, nil
}
