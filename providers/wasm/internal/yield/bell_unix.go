//go:build unix

package yield

import (
	"cmp"
	"os"
	"syscall"
)

// A bell is a pipe, which Go watches together with the sockets.
type bell struct{ r, w *os.File }

func newBell() *bell {
	r, w, err := os.Pipe()
	if err != nil {
		return nil
	}
	return &bell{r, w}
}

// awaitPoll rings the bell, and parks until the poller has heard it.
func (b *bell) awaitPoll() error {
	conn, err := b.r.SyscallConn()
	if err != nil {
		return err
	}
	var ring [1]byte
	rung := false
	waitErr := conn.Read(func(fd uintptr) (done bool) {
		if rung {
			_, err = syscall.Read(int(fd), ring[:])
			return true
		}
		rung = true
		_, err = b.w.Write(ring[:])
		return err != nil
	})
	if err = cmp.Or(waitErr, err); err != nil {
		b.close() // A byte left in the pipe could keep the next ring from being heard.
	}
	return err
}

func (b *bell) close() { _, _ = b.r.Close(), b.w.Close() }
