package main

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	rpc "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1/plimsollv1connect"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// bomb unzips to a request that would run, but for the 128 MiB of spaces after it.
var bomb = sync.OnceValue(func() []byte {
	zip := func(text string) []byte {
		var out bytes.Buffer
		zipper := gzip.NewWriter(&out)
		_, _ = zipper.Write([]byte(text)) // A buffer takes it all.
		_ = zipper.Close()
		return out.Bytes()
	}
	return append(zip(runJSON("1", brief)), bytes.Repeat(zip(strings.Repeat(" ", 1<<20)), 128)...)
})

func (c *caller) sendBomb(ctx context.Context) error {
	return c.postRefused(ctx, post{"gzip", len(bomb()), bomb()}, sandbox.ReasonRequest, "too large")
}

func (c *caller) sendOversized(ctx context.Context) error {
	if c.random.IntN(2) == 0 {
		return c.postRefused(ctx, post{"identity", 1 << 30, nil}, sandbox.ReasonRequest, "too large")
	}
	_, err := c.call(ctx, c.client.Sandbox, sandbox.Request{Code: strings.Repeat(" ", 2<<20) + "1"})
	switch reason, _ := sandbox.NotDispatchedReason(err); reason {
	case sandbox.ReasonRequest:
		return nil
	case sandbox.ReasonCapacity:
		return err
	default:
		return fmt.Errorf("2 MiB of source gave the error %v", err) //nolint:errorlint // It may be nil.
	}
}

// dial returns a connection to the daemon that ends with ctx.
func (c *caller) dial(ctx context.Context) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(c.daemon.URL, "http://"))
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

type post struct {
	encoding string
	length   int
	body     []byte
}

// postRefused writes the request itself, since net/http sends no length that is a lie.
func (c *caller) postRefused(ctx context.Context, p post, want sandbox.Reason, saying string) error {
	conn, err := c.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: soak\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\n"+
		"Content-Encoding: %s\r\nContent-Length: %d\r\n\r\n%s", rpc.SandboxServiceRunProcedure, c.token, p.encoding, p.length, p.body); err != nil {
		return err
	}
	res, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	var answer struct {
		Message string
		Details []struct{ Value string }
	}
	if err := json.NewDecoder(res.Body).Decode(&answer); err != nil {
		return err
	}
	for _, detail := range answer.Details {
		var refusal pb.NotDispatched
		if raw, err := base64.RawStdEncoding.DecodeString(detail.Value); err != nil || proto.Unmarshal(raw, &refusal) != nil {
			continue
		}
		switch reason := sandbox.Reason(refusal.GetReason()); {
		case reason == want && strings.Contains(answer.Message, saying):
			return nil
		case reason == sandbox.ReasonCapacity:
			return errExcused
		}
	}
	return fmt.Errorf("no %s refusal says %q: %s, %q", want, saying, res.Status, answer.Message)
}
