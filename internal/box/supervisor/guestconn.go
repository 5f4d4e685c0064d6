//go:build linux

package supervisor

import (
	"net"
	"sync/atomic"
	"syscall"
)

// A guestConn is one of guest code's connections to the broker's socket. It knows whether the supervisor has
// dealt with all that the code wrote, so that a cell is not paused between two calls that it made together.
type guestConn struct {
	*net.UnixConn
	// handling is set from before a read takes bytes out of the socket until a later read finds it empty.
	handling atomic.Bool
	// suspended is set while nothing will be read: for want of room, or because the reading has ended.
	suspended atomic.Bool
}

func (c *guestConn) Read(p []byte) (int, error) {
	return rawIO{c.UnixConn}.read(c.whenReadable, p)
}

// whenReadable is [syscall.RawConn.Read], and keeps handling up to date.
func (c *guestConn) whenReadable(conn syscall.RawConn, read func(fd uintptr) (done bool)) error {
	return conn.Read(func(fd uintptr) bool {
		c.handling.Store(true)
		done := read(fd)
		c.handling.Store(done)
		return done
	})
}

// hasBacklog reports whether guest code has written something that is about to be forwarded.
func (c *guestConn) hasBacklog() bool {
	if c.suspended.Load() {
		return false
	}
	// The socket is asked first, since bytes move from there to the reader.
	return c.socketHasBytes() || c.handling.Load()
}

// socketHasBytes reports whether anything waits in the socket. Nothing does once it has been closed.
func (c *guestConn) socketHasBytes() bool {
	conn, err := c.SyscallConn()
	if err != nil {
		return false
	}
	var hasBytes bool
	_ = conn.Control(func(fd uintptr) { hasBytes = hasUnreadBytes(fd) })
	return hasBytes
}
