//go:build linux

package supervisor

import (
	"io"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/hostcall"
)

// A proxyTest has a proxy with one connection that nothing reads yet, and whose first request has been deferred.
type proxyTest struct {
	*testing.T
	broker brokerListener
	proxy  *apiProxy
	conn   *guestConn
	guest  *protocol.SocketWriter
}

func newProxyTest(t *testing.T) *proxyTest {
	address := &net.UnixAddr{Name: filepath.Join(t.TempDir(), "s")}
	listener, err := net.ListenUnix("unix", address)
	must(t, err)
	defer listener.Close()
	guest, err := net.DialUnix("unix", nil, address)
	must(t, err)
	t.Cleanup(func() { _ = guest.Close() })
	accepted, err := listener.AcceptUnix()
	must(t, err)

	p := &proxyTest{T: t, conn: &guestConn{UnixConn: accepted}, guest: protocol.NewSocketWriter(guest)}
	p.proxy = p.broker.open(1, protocol.NewWriter(io.Discard))
	t.Cleanup(p.proxy.close)
	p.proxy.conns[p.conn] = true
	p.proxy.forward([]byte("first"))
	p.deferTicket(1)
	return p
}

func (p *proxyTest) deferTicket(ticket uint64) {
	p.broker.deliver(&protocol.Message{Kind: protocol.Deferred, ID: 1, Ticket: ticket})
}

// wantPauseAt defers that request, and waits until the proxy pauses with it as its latest.
func (p *proxyTest) wantPauseAt(ticket uint64) {
	p.Helper()
	for start := time.Now(); !p.proxy.pause(ticket); time.Sleep(time.Millisecond) {
		if time.Since(start) > waitTime {
			p.Fatalf("it did not pause at request %d", ticket)
		}
		p.deferTicket(ticket)
	}
}

func TestACellDoesNotPauseWithARequestInTheSocket(t *testing.T) {
	p := newProxyTest(t)
	must(t, p.guest.Write(2, []byte("second")))
	if p.proxy.pause(1) {
		t.Fatal("it paused without the second request")
	}
	go p.proxy.serve(p.conn)
	p.wantPauseAt(2)
}

func TestACellDoesNotPauseWithARequestThatIsReadAndNotForwarded(t *testing.T) {
	p := newProxyTest(t)
	must(t, p.guest.Write(2, []byte("second")))
	_, err := p.conn.Read(make([]byte, 100))
	must(t, err)
	if p.proxy.pause(1) {
		t.Fatal("it paused without the second request")
	}
}

func TestACellPausesWhenItsNextRequestHasNoRoom(t *testing.T) {
	p := newProxyTest(t)
	must(t, p.proxy.room.Acquire(t.Context(), hostcall.MaxBytes), p.guest.Write(2, []byte("second")))
	go p.proxy.serve(p.conn)
	p.wantPauseAt(1)
}
