// Package loopback tells whether traffic to a host stays on this machine.
package loopback

import (
	"net/netip"
	"strings"
)

// Is reports whether host is "localhost" or a loopback address. It looks no name up.
func Is(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
