package client

import (
	"context"
	"net"
	"syscall"
	"testing"

	"connectrpc.com/connect"
)

func TestABrokenPipeIsNoCancel(t *testing.T) {
	pipe := &net.OpError{Op: "write", Err: syscall.EPIPE}
	if !connectionBroke(connect.NewError(connect.CodeCanceled, pipe)) || connectionBroke(connect.NewError(connect.CodeCanceled, context.Canceled)) {
		t.Error("only the pipe should count as a broken connection")
	}
}
