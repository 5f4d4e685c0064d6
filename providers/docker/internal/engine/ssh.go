package engine

import (
	"context"
	"errors"
	"io"
	"net"

	"github.com/docker/cli/cli/connhelper"
)

// An sshError is a failure of the ssh command. Its text has the command line, with the user and the host.
type sshError struct{ error }

func (e sshError) Unwrap() error { return e.error }

// dialSSH returns connections whose errors [HideAddress] can recognise.
func dialSSH(helper *connhelper.ConnectionHelper) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := helper.Dialer(ctx, network, address)
		if err != nil {
			return nil, sshError{err}
		}
		return sshConn{conn}, nil
	}
}

// An sshConn marks its failures as [sshError].
type sshConn struct{ net.Conn }

func (c sshConn) Read(p []byte) (int, error) { return markSSH(c.Conn.Read(p)) }

func (c sshConn) Write(p []byte) (int, error) { return markSSH(c.Conn.Write(p)) }

func markSSH(n int, err error) (int, error) {
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	return n, sshError{err}
}
