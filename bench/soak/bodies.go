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

// This file has the acts that send request bodies which the daemon must refuse.

// gzipBomb decompresses to a valid request followed by 128 MiB of spaces.
var gzipBomb = sync.OnceValue(func() []byte {
	zip := func(text string) []byte {
		var out bytes.Buffer
		zipper := gzip.NewWriter(&out)
		_, _ = zipper.Write([]byte(text)) // Writing to a buffer cannot fail.
		_ = zipper.Close()
		return out.Bytes()
	}
	// Gzip streams that are joined decompress as one.
	request := zip(runJSON("1", shortTimeout))
	mebibyte := zip(strings.Repeat(" ", 1<<20))
	return append(request, bytes.Repeat(mebibyte, 128)...)
})

func (c *caller) sendBomb(ctx context.Context) error {
	bomb := rawPost{encoding: "gzip", length: len(gzipBomb()), body: gzipBomb()}
	return c.postExpectingRefusal(ctx, bomb, sandbox.ReasonRequest, "too large")
}

// sendOversized either claims a body of 1 GiB, or sends source that is over the limit.
func (c *caller) sendOversized(ctx context.Context) error {
	if c.random.IntN(2) == 0 {
		return c.postExpectingRefusal(ctx, rawPost{encoding: "identity", length: 1 << 30}, sandbox.ReasonRequest, "too large")
	}
	_, err := c.call(ctx, c.client.Sandbox, sandbox.Request{Code: strings.Repeat(" ", 2<<20) + "1"})
	reason, _ := sandbox.NotDispatchedReason(err)
	switch reason {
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

// A rawPost is a body with its Content-Encoding and Content-Length. The length need not be true.
type rawPost struct {
	encoding string
	length   int
	body     []byte
}

// postExpectingRefusal checks that p is refused for the wanted reason, with wantText in the message. It
// writes the request itself, because net/http will not send a false length.
func (c *caller) postExpectingRefusal(ctx context.Context, p rawPost, want sandbox.Reason, wantText string) error {
	conn, err := c.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	const format = "POST %s HTTP/1.1\r\nHost: soak\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\n" +
		"Content-Encoding: %s\r\nContent-Length: %d\r\n\r\n%s"
	if _, err := fmt.Fprintf(conn, format, rpc.SandboxServiceRunProcedure, c.token, p.encoding, p.length, p.body); err != nil {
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
		raw, err := base64.RawStdEncoding.DecodeString(detail.Value)
		if err != nil || proto.Unmarshal(raw, &refusal) != nil {
			continue
		}
		reason := sandbox.Reason(refusal.GetReason())
		switch {
		case reason == want && strings.Contains(answer.Message, wantText):
			return nil
		case reason == sandbox.ReasonCapacity:
			return errExcused
		}
	}
	return fmt.Errorf("no %s refusal says %q: %s, %q", want, wantText, res.Status, answer.Message)
}
