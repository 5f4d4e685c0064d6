package engine

import (
	"errors"
	"net"
	"strings"
	"syscall"
	"testing"
)

func TestAnAddressIsHiddenAtAnyDepth(t *testing.T) {
	address := &net.UnixAddr{Net: "unix", Name: "/secret.sock"}
	write := &net.OpError{Op: "write", Addr: address, Err: syscall.EPIPE}
	for _, err := range []error{write, &net.OpError{Op: "readfrom", Addr: address, Err: write}} {
		if hidden := HideAddress(err); strings.Contains(hidden.Error(), "secret") || !errors.Is(hidden, syscall.EPIPE) {
			t.Error("got", hidden)
		}
	}
}
