package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/plimsoll-sandbox/plimsoll/attest"
	"github.com/plimsoll-sandbox/plimsoll/client"
	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// signFromStdin is `plimsoll-attest sign --stdin`, through which a client in another language signs its calls.
// It prints "ok" when it is ready, and then answers each call with one line.
func signFromStdin(ctx context.Context, bundle *attest.Bundle, connect func() (*client.Client, error)) error {
	var failed error
	fmt.Println("ok")
	input := json.NewDecoder(os.Stdin)
	for {
		var call stdinCall
		err := input.Decode(&call)
		if errors.Is(err, io.EOF) {
			return failed
		}
		if err != nil {
			return fmt.Errorf("standard input: %w", err)
		}
		if err := call.sign(ctx, bundle, connect); err != nil {
			failed = exitCode(exitRefused)
			fmt.Println("error:", strings.ReplaceAll(printable(err.Error()), "\n", "; "))
		} else {
			fmt.Println("ok")
		}
	}
}

// A stdinCall is one JSON object on standard input. Request and Response are the API's messages.
type stdinCall struct {
	RequestID         string
	Request, Response json.RawMessage
}

func (c *stdinCall) sign(ctx context.Context, bundle *attest.Bundle, connect func() (*client.Client, error)) error {
	var request pb.RunRequest
	var response pb.RunResponse
	if err := errors.Join(protojson.Unmarshal(c.Request, &request), protojson.Unmarshal(c.Response, &response)); err != nil {
		return err
	}
	call := attest.Call{
		Request: protoconv.DecodeRequest(&request, c.RequestID),
		Result:  protoconv.DecodeResult(&response),
	}
	if err := record.Verify(&call.Request, &call.Result, request.GetSessionId()); err != nil {
		return err
	}
	if request.GetSessionId() == "" {
		return bundle.Add(call)
	}
	session := &stdinSession{call: call, id: request.GetSessionId(), connect: connect}
	return bundle.AddSession(ctx, session, call.Result.Record)
}

// A stdinSession is the [attest.Session] of a call from standard input. It connects to the daemon only if the
// bundle lacks earlier calls of that session.
type stdinSession struct {
	call    attest.Call
	id      string
	connect func() (*client.Client, error)
	remote  *client.Session
}

func (s *stdinSession) CallAt(ctx context.Context, sequence uint64) (req sandbox.Request, res sandbox.Result, _ error) {
	if sequence == s.call.Result.Record.Sequence {
		return s.call.Request, s.call.Result, nil
	}
	if s.remote == nil {
		c, err := s.connect()
		if err == nil {
			s.remote, err = c.Session(ctx, s.id)
		}
		if err != nil {
			return req, res, err
		}
	}
	return s.remote.CallAt(ctx, sequence)
}
