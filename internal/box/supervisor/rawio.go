//go:build linux

package supervisor

import (
	"cmp"
	"io"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// rawIO reads and writes a non-blocking descriptor without telling Go's scheduler about the system
// calls. Under gVisor every call is slow enough for the scheduler to move its work to another thread,
// which costs several more calls.
type rawIO struct{ of syscall.Conn }

// A waitFunc calls attempt each time that the descriptor may be ready, until attempt reports that it is done.
type waitFunc func(conn syscall.RawConn, attempt func(fd uintptr) (done bool)) error

func (r rawIO) Read(p []byte) (int, error) { return r.read(syscall.RawConn.Read, p) }

func (r rawIO) read(whenReady waitFunc, p []byte) (int, error) {
	n, err := r.transfer(whenReady, unix.SYS_READ, p)
	if n == 0 && err == nil && len(p) > 0 {
		err = io.EOF
	}
	return n, err
}

func (r rawIO) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		n, err = r.transfer(syscall.RawConn.Write, unix.SYS_WRITE, p[written:])
		written += n
	}
	return written, err
}

// transfer makes one read or write. It waits in the runtime's poller, so deadlines and Close still
// apply.
func (r rawIO) transfer(whenReady waitFunc, call uintptr, p []byte) (int, error) {
	conn, err := r.of.SyscallConn()
	if err != nil {
		return 0, err
	}
	var n uintptr
	var errno unix.Errno
	err = whenReady(conn, func(fd uintptr) bool {
		for errno = unix.EINTR; errno == unix.EINTR; {
			n, _, errno = unix.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
		}
		return errno != unix.EAGAIN
	})
	if err != nil || errno != 0 {
		return 0, cmp.Or(err, error(errno))
	}
	return int(n), nil
}

// hasUnreadBytes reports whether anything waits to be read from a pipe or a socket.
func hasUnreadBytes(fd uintptr) bool {
	unread, _ := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
	return unread > 0
}

// pollable returns a file whose reads wait in the runtime's poller, and not in a thread of their own.
func pollable(fd int) *os.File {
	_ = unix.SetNonblock(fd, true)
	return os.NewFile(uintptr(fd), "")
}
