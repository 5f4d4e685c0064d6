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

// This file has the acts that reset, stall and abandon HTTP/2 streams.

// runJSON returns a RunRequest for JavaScript, as JSON.
func runJSON(code string, timeout time.Duration) string {
	return fmt.Sprintf(`{"protocol": 1, "timeoutMs": %d, "code": {"language": "LANGUAGE_JAVASCRIPT", "source": %q}}`, timeout.Milliseconds(), code)
}

// An h2Conn is an HTTP/2 connection, driven frame by frame. Its streams start with a flow-control window of
// zero, so the daemon can send no data on one until allowAnswer is called.
type h2Conn struct {
	net.Conn
	framer *http2.Framer
	token  string
	// opened counts the streams so far.
	opened uint32
	// err is the first failure to write.
	err error
}

func (c *caller) dialHTTP2(ctx context.Context) (*h2Conn, error) {
	conn, err := c.dial(ctx)
	if err != nil {
		return nil, err
	}
	h := &h2Conn{Conn: conn, framer: http2.NewFramer(conn, conn), token: c.token}
	h.framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	_, h.err = io.WriteString(conn, http2.ClientPreface)
	h.keepError(h.framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize}))
	return h, nil
}

func (h *h2Conn) keepError(err error) { h.err = cmp.Or(h.err, err) }

// open starts a stream and sends body. Without endStream, the daemon is left waiting for more of the body.
func (h *h2Conn) open(path, contentType string, body []byte, endStream bool) (id uint32) {
	id = 2*h.opened + 1 // A client's streams have odd IDs.
	h.opened++
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for _, field := range [][2]string{
		{":method", "POST"},
		{":scheme", "http"},
		{":authority", "soak"},
		{":path", path},
		{"content-type", contentType},
		{"authorization", "Bearer " + h.token},
	} {
		h.keepError(encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1], Sensitive: true}))
	}
	h.keepError(h.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block.Bytes(), EndHeaders: true}))
	h.keepError(h.framer.WriteData(id, endStream, body))
	return id
}

// run opens a RunStream call. Connect frames its message with a byte of flags and a length.
func (h *h2Conn) run(code string, timeout time.Duration, endStream bool) (id uint32) {
	message := runJSON(code, timeout)
	body := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	return h.open(rpc.SandboxServiceRunStreamProcedure, "application/connect+json", body, endStream)
}

// allowAnswer opens a stream's window far enough for a short answer.
func (h *h2Conn) allowAnswer(id uint32) { h.keepError(h.framer.WriteWindowUpdate(id, 1<<15)) }

// await reads until the daemon has ended or reset these streams, and returns their statuses.
func (h *h2Conn) await(ids ...uint32) (map[uint32]string, error) {
	statuses := map[uint32]string{}
	open := map[uint32]bool{}
	for _, id := range ids {
		open[id] = true
	}
	for len(open) > 0 && h.err == nil {
		frame, err := h.framer.ReadFrame()
		if err != nil {
			return nil, err
		}
		ended := false
		switch f := frame.(type) {
		case *http2.SettingsFrame:
			if !f.IsAck() {
				h.keepError(h.framer.WriteSettingsAck())
			}
		case *http2.PingFrame:
			h.keepError(h.framer.WritePing(true, f.Data))
		case *http2.MetaHeadersFrame:
			statuses[f.StreamID] = f.PseudoValue("status")
			ended = f.StreamEnded()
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
	return statuses, h.err
}

// checkStillServes checks that a new call on the connection succeeds, whatever was done to its other
// streams.
func (h *h2Conn) checkStillServes() error {
	id := h.open(rpc.SandboxServiceDescribeProcedure, "application/json", []byte("{}"), true)
	h.allowAnswer(id)
	statuses, err := h.await(id)
	if err == nil && statuses[id] != "200" {
		err = fmt.Errorf("a call on the same connection got the status %q", statuses[id])
	}
	return err
}

// resetStreams resets calls as they arrive, as they are read, and as they wait or run.
func (c *caller) resetStreams(ctx context.Context) error {
	h, err := c.dialHTTP2(ctx)
	if err != nil {
		return err
	}
	defer h.Close()
	for i := range 20 {
		id := h.run(spinCode, longTimeout, i%2 == 0)
		h.keepError(h.framer.WriteRSTStream(id, http2.ErrCodeCancel))
	}
	later := []uint32{
		h.run(spinCode, longTimeout, true),
		h.run(floodCode, longTimeout, true),
		h.run(spinCode, longTimeout, false),
	}
	wait.For(ctx, time.Duration(c.random.Int64N(int64(shortTimeout))))
	for _, id := range later {
		h.keepError(h.framer.WriteRSTStream(id, http2.ErrCodeCancel))
	}
	return h.checkStillServes()
}

// stallStreams stops in the middle of a request and of an answer, and then hangs up.
func (c *caller) stallStreams(ctx context.Context) error {
	h, err := c.dialHTTP2(ctx)
	if err != nil {
		return err
	}
	defer h.Close()
	h.run(floodCode, shortTimeout, true)
	h.run(spinCode, shortTimeout, false)
	wait.For(ctx, time.Second)
	return h.checkStillServes()
}

// abandonStreams stalls as stallStreams does but stays connected, so the daemon's own deadlines must end
// the streams. That takes half a minute, so it is done once, alongside the other acts.
func (c *caller) abandonStreams(ctx context.Context) error {
	h, err := c.dialHTTP2(ctx)
	if err != nil {
		return err
	}
	defer h.Close()
	unread := h.run(floodCode, shortTimeout, true)
	unsent := h.run(spinCode, shortTimeout, false)
	h.allowAnswer(unsent)
	if _, err := h.await(unread, unsent); err != nil {
		return err
	}
	return h.checkStillServes()
}
