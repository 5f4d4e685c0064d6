//go:build unix

package yield

import (
	"cmp"
	"os"
	"syscall"
)

// A pollPipe lets a goroutine wait for the next poll of the network. Go's poller watches pipes
// together with sockets, so a goroutine that waits to read one is woken by that same poll.
type pollPipe struct{ r, w *os.File }

func newPollPipe() *pollPipe {
	r, w, err := os.Pipe()
	if err != nil {
		return nil
	}
	return &pollPipe{r, w}
}

// awaitPoll writes a byte to the pipe, and blocks until the poller has noticed it.
func (p *pollPipe) awaitPoll() error {
	conn, err := p.r.SyscallConn()
	if err != nil {
		return err
	}
	var signal [1]byte
	written := false
	// Read calls this function, waits for the poller if it returns false, and then calls it again.
	waitErr := conn.Read(func(fd uintptr) (done bool) {
		if written {
			_, err = syscall.Read(int(fd), signal[:])
			return true
		}
		written = true
		_, err = p.w.Write(signal[:])
		return err != nil
	})
	if err = cmp.Or(waitErr, err); err != nil {
		p.close() // A byte left in the pipe could keep the poller from noticing the next one.
	}
	return err
}

func (p *pollPipe) close() {
	_ = p.r.Close()
	_ = p.w.Close()
}
