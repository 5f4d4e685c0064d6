package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/attest"
	"github.com/plimsoll-sandbox/plimsoll/client"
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
	// The connection is made at first use, since calls on standard input may need no daemon.
	connect := sync.OnceValues(func() (*client.Client, error) { return daemonClient(f.url) })
	if f.stdin {
		return signFromStdin(ctx, bundle, connect)
	}
	c, err := connect()
	if err != nil {
		return err
	}
	all, err := c.Sessions(ctx, client.SessionFilter{})
	if err != nil {
		return err
	}
	i := slices.IndexFunc(all, func(s sandbox.SessionInfo) bool {
		return s.ID == f.id || f.session != "" && s.Key == f.session
	})
	if i < 0 {
		return errors.New("this caller has no such session")
	}
	return signLineage(ctx, bundle, c, all, all[i], math.MaxUint64)
}

// signLineage signs a session's calls up to the number upTo. If it is a fork, its ancestors among all are
// signed first, from the oldest, each up to the call at which it was forked.
func signLineage(ctx context.Context, bundle *attest.Bundle, c *client.Client, all []sandbox.SessionInfo, info sandbox.SessionInfo, upTo uint64) error {
	if origin := info.Origin; origin.SessionSHA256 != "" {
		i := slices.IndexFunc(all, func(s sandbox.SessionInfo) bool {
			return record.NewChain(s.ID).SessionSHA256 == origin.SessionSHA256
		})
		if i < 0 {
			notify("the session that this one was forked from is gone, so it is not signed now")
		} else {
			// The parent leaves the list, so that origins which form a circle cannot recurse for ever.
			others := slices.Concat(all[:i], all[i+1:])
			if err := signLineage(ctx, bundle, c, others, all[i], origin.Sequence); err != nil {
				return err
			}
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
	upTo = min(upTo, uint64(len(records)))
	if upTo > 0 {
		err = bundle.AddSession(ctx, session, records[upTo-1])
	}
	if err == nil {
		fmt.Printf("session %.12s: %d signed\n", record.NewChain(info.ID).SessionSHA256, upTo)
	}
	return err
}
