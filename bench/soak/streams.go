package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	rpc "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1/plimsollv1connect"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/wait"
)

func runJSON(code string, timeout time.Duration) string {
	return fmt.Sprintf(`{"protocol": 1, "timeoutMs": %d, "code": {"language": "LANGUAGE_JAVASCRIPT", "source": %q}}`, timeout.Milliseconds(), code)
}

// A link is an HTTP/2 connection, driven frame by frame. Its streams start with no window, so
// the daemon can send no data on one until it is given some.
type link struct {
	net.Conn
	framer *http2.Framer
	token  string
	opened uint32
	// err is the first failure to write.
	err error
}

func (c *caller) newLink(ctx context.Context) (*link, error) {
	conn, err := c.dial(ctx)
	if err != nil {
		return nil, err
	}
	l := &link{Conn: conn, framer: http2.NewFramer(conn, conn), token: c.token}
	l.framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	_, l.err = io.WriteString(conn, http2.ClientPreface)
	l.wrote(l.framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize}))
	return l, nil
}

func (l *link) wrote(err error) { l.err = cmp.Or(l.err, err) }

// open starts a stream. Unless it is whole, the daemon is left waiting for more of the body.
func (l *link) open(path, contentType string, body []byte, whole bool) (id uint32) {
	id = 2*l.opened + 1
	l.opened++
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for _, field := range [][2]string{
		{":method", "POST"}, {":scheme", "http"}, {":authority", "soak"}, {":path", path},
		{"content-type", contentType}, {"authorization", "Bearer " + l.token},
	} {
		l.wrote(encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1], Sensitive: true}))
	}
	l.wrote(l.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block.Bytes(), EndHeaders: true}))
	l.wrote(l.framer.WriteData(id, whole, body))
	return id
}

func (l *link) run(code string, timeout time.Duration, whole bool) (id uint32) {
	message := runJSON(code, timeout)
	body := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	return l.open(rpc.SandboxServiceRunStreamProcedure, "application/connect+json", body, whole)
}

func (l *link) allowAnswer(id uint32) { l.wrote(l.framer.WriteWindowUpdate(id, 1<<15)) }

// await reads until the daemon has ended or reset these streams, and returns their statuses.
func (l *link) await(ids ...uint32) (map[uint32]string, error) {
	statuses, open := map[uint32]string{}, map[uint32]bool{}
	for _, id := range ids {
		open[id] = true
	}
	for len(open) > 0 && l.err == nil {
		frame, err := l.framer.ReadFrame()
		if err != nil {
			return nil, err
		}
		ended := false
		switch f := frame.(type) {
		case *http2.SettingsFrame:
			if !f.IsAck() {
				l.wrote(l.framer.WriteSettingsAck())
			}
		case *http2.PingFrame:
			l.wrote(l.framer.WritePing(true, f.Data))
		case *http2.MetaHeadersFrame:
			statuses[f.StreamID], ended = f.PseudoValue("status"), f.StreamEnded()
		case *http2.DataFrame:
			ended = f.StreamEnded()
		case *http2.RSTStreamFrame:
			ended = true
		case *http2.GoAwayFrame:
			return nil, fmt.Errorf("the daemon hung up with %s", f.ErrCode)
		}
		if ended {
			delete(open, frame.Header().StreamID)
		}
	}
	return statuses, l.err
}

// stillServes checks that the connection's other streams have done a new one no harm.
func (l *link) stillServes() error {
	id := l.open(rpc.SandboxServiceDescribeProcedure, "application/json", []byte("{}"), true)
	l.allowAnswer(id)
	statuses, err := l.await(id)
	if err == nil && statuses[id] != "200" {
		err = fmt.Errorf("a call on the same connection got the status %q", statuses[id])
	}
	return err
}

// resetStreams resets calls as they arrive, as they are read, and as they wait or run.
func (c *caller) resetStreams(ctx context.Context) error {
	l, err := c.newLink(ctx)
	if err != nil {
		return err
	}
	defer l.Close()
	for i := range 20 {
		l.wrote(l.framer.WriteRSTStream(l.run(spin, forever, i%2 == 0), http2.ErrCodeCancel))
	}
	later := []uint32{l.run(spin, forever, true), l.run(flood, forever, true), l.run(spin, forever, false)}
	wait.For(ctx, time.Duration(c.random.Int64N(int64(brief))))
	for _, id := range later {
		l.wrote(l.framer.WriteRSTStream(id, http2.ErrCodeCancel))
	}
	return l.stillServes()
}

// stallStreams stops in the middle of a request and of an answer, and then hangs up.
func (c *caller) stallStreams(ctx context.Context) error {
	l, err := c.newLink(ctx)
	if err != nil {
		return err
	}
	defer l.Close()
	l.run(flood, brief, true)
	l.run(spin, brief, false)
	wait.For(ctx, time.Second)
	return l.stillServes()
}

// abandonStreams stalls in the same ways but stays connected, so the daemon's own deadlines
// must end the streams. That takes half a minute, so it is done once, beside the other acts.
func (c *caller) abandonStreams(ctx context.Context) error {
	l, err := c.newLink(ctx)
	if err != nil {
		return err
	}
	defer l.Close()
	unread, unsent := l.run(flood, brief, true), l.run(spin, brief, false)
	l.allowAnswer(unsent)
	if _, err := l.await(unread, unsent); err != nil {
		return err
	}
	return l.stillServes()
}
