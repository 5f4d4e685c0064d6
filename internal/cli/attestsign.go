package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/plimsoll-sandbox/plimsoll/attest"
	"github.com/plimsoll-sandbox/plimsoll/client"
	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

type signFlags struct {
	signer
	url, session, id string
	stdin            bool
}

func signCommand() *cobra.Command {
	var f signFlags
	cmd := &cobra.Command{
		Use:   "sign",
		Short: "Fetch a whole session from a daemon, check it and sign it",
		Long: `Fetch a whole session from a daemon, check it and sign it. For a fork, the calls that it
came from are signed too, if the daemon still has them.

With --stdin, check and sign calls that a client hands over, each as one JSON object with
requestId, request and response. Each is answered by a line, "ok" or "error: ...", as is the start.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.sign(cmd.Context()) },
	}
	f.addFlags(cmd)
	cmd.Flags().StringVar(&f.url, "url", "", "the daemon, with the token in PLIMSOLL_TOKEN (default: PLIMSOLL_URL, or else "+client.DefaultURL+")")
	cmd.Flags().StringVar(&f.session, "session", "", "the session's `key`")
	cmd.Flags().StringVar(&f.id, "session-id", "", "the session's `ID`")
	cmd.Flags().BoolVar(&f.stdin, "stdin", false, "sign the calls on standard input")
	cmd.MarkFlagsOneRequired("session", "session-id", "stdin")
	cmd.MarkFlagsMutuallyExclusive("session", "session-id", "stdin")
	return cmd
}

func (f *signFlags) sign(ctx context.Context) error {
	bundle, err := f.open(ctx)
	if err != nil {
		return err
	}
	defer bundle.Close()
	connect := sync.OnceValues(func() (*client.Client, error) { return daemonClient(f.url) })
	if f.stdin {
		return signHanded(ctx, bundle, connect)
	}
	c, err := connect()
	if err != nil {
		return err
	}
	all, err := c.Sessions(ctx, client.SessionFilter{})
	if err != nil {
		return err
	}
	i := slices.IndexFunc(all, func(s sandbox.SessionInfo) bool { return s.ID == f.id || f.session != "" && s.Key == f.session })
	if i < 0 {
		return errors.New("this caller has no such session")
	}
	return signLineage(ctx, bundle, c, all, all[i], math.MaxUint64)
}

// signLineage signs the oldest ancestor first, each up to where it was forked.
func signLineage(ctx context.Context, bundle *attest.Bundle, c *client.Client, all []sandbox.SessionInfo, info sandbox.SessionInfo, upTo uint64) error {
	if origin := info.Origin; origin.SessionSHA256 != "" {
		i := slices.IndexFunc(all, func(s sandbox.SessionInfo) bool { return record.NewChain(s.ID).SessionSHA256 == origin.SessionSHA256 })
		if i < 0 {
			notify("the session that this one was forked from is gone, so it is not signed now")
		} else if err := signLineage(ctx, bundle, c, slices.Concat(all[:i], all[i+1:]), all[i], origin.Sequence); err != nil {
			return err
		}
	}
	session, err := c.Session(ctx, info.ID)
	if err != nil {
		return err
	}
	records, err := session.Records(ctx)
	if err != nil {
		return err
	}
	if upTo = min(upTo, uint64(len(records))); upTo > 0 {
		err = bundle.AddSession(ctx, session, records[upTo-1])
	}
	if err == nil {
		fmt.Printf("session %.12s: %d signed\n", record.NewChain(info.ID).SessionSHA256, upTo)
	}
	return err
}

func signHanded(ctx context.Context, bundle *attest.Bundle, connect func() (*client.Client, error)) error {
	var failed error
	fmt.Println("ok")
	for input := json.NewDecoder(os.Stdin); ; {
		var handed handedCall
		if err := input.Decode(&handed); errors.Is(err, io.EOF) {
			return failed
		} else if err != nil {
			return fmt.Errorf("standard input: %w", err)
		}
		if err := handed.sign(ctx, bundle, connect); err != nil {
			failed = exitCode(exitRefused)
			fmt.Println("error:", strings.ReplaceAll(printable(err.Error()), "\n", "; "))
		} else {
			fmt.Println("ok")
		}
	}
}

type handedCall struct {
	RequestID         string
	Request, Response json.RawMessage
}

func (h *handedCall) sign(ctx context.Context, bundle *attest.Bundle, connect func() (*client.Client, error)) error {
	var request pb.RunRequest
	var response pb.RunResponse
	if err := errors.Join(protojson.Unmarshal(h.Request, &request), protojson.Unmarshal(h.Response, &response)); err != nil {
		return err
	}
	call := attest.Call{Request: protoconv.DecodeRequest(&request, h.RequestID), Result: protoconv.DecodeResult(&response)}
	if err := record.Verify(&call.Request, &call.Result, request.GetSessionId()); err != nil {
		return err
	}
	if request.GetSessionId() == "" {
		return bundle.Add(call)
	}
	return bundle.AddSession(ctx, &handedSession{call: call, id: request.GetSessionId(), connect: connect}, call.Result.Record)
}

// A handedSession goes to the daemon only for calls other than the one in hand.
type handedSession struct {
	call    attest.Call
	id      string
	connect func() (*client.Client, error)
	remote  *client.Session
}

func (s *handedSession) CallAt(ctx context.Context, sequence uint64) (req sandbox.Request, res sandbox.Result, _ error) {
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
