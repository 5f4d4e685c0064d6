package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/attest"
	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/internal/cli/replay"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

type replayFlags struct {
	verifier
	url         string
	floor       isolationFlag
	allowGrants bool

	// These are not flags: they are the bundle's calls, and the counts of their results so far.
	calls         []attest.Call
	same, skipped int
}

func replayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay BUNDLE",
		Short: "Verify a bundle, run its calls again, and show the first difference",
		Long: `Verify a bundle, run its calls again in new sandboxes, and show the first difference.
Without a daemon they run in this process.

The exit code is 0 if every call gave the same result, 1 if one differs or the bundle is
refused, and 3 if none differs but some were skipped.`,
		Args: cobra.ExactArgs(1),
		RunE: f.run,
	}
	f.addFlags(cmd)
	cmd.Flags().StringVar(&f.url, "url", "", "the daemon to call, with the token in PLIMSOLL_TOKEN (default: PLIMSOLL_URL, or else run here)")
	cmd.Flags().Var(&f.floor, "min-isolation", "run nothing below this tier (default: the tier that each call ran at)")
	cmd.Flags().BoolVar(&f.allowGrants, "allow-grants", false, "repeat the calls that carried a grant, and so their API calls")
	return cmd
}

func (f *replayFlags) run(cmd *cobra.Command, args []string) (err error) {
	f.calls, _, err = f.verify(args[0])
	if err != nil {
		return err
	}
	ctx, stop := untilSignal(cmd)
	defer stop()
	err = f.play(ctx)
	if difference, ok := errors.AsType[*replay.Difference](err); ok {
		fmt.Println("different:", printable(difference.Error()))
		return exitCode(exitRefused)
	}
	if _, refused := sandbox.NotDispatchedReason(err); refused && f.same > 0 {
		// Earlier calls ran, so strip the refusal, whose exit code would say that nothing did.
		return errors.New(err.Error())
	}
	if err != nil {
		return err
	}
	fmt.Printf("replayed: %d the same, %d skipped\n", f.same, f.skipped)
	if f.skipped > 0 {
		return exitCode(exitSkipped)
	}
	return nil
}

// play replays the calls on the daemon, if there is one, and otherwise in this process.
func (f *replayFlags) play(ctx context.Context) error {
	s, err := settings.FromEnv()
	if err != nil {
		return err
	}
	if url := cmp.Or(f.url, s.URL); url != "" {
		c, err := newClient(s, url)
		if err != nil {
			return err
		}
		return playOn(ctx, f, c.Sandbox, func(ctx context.Context, grants []string) (*client.Session, error) {
			return c.OpenSession(ctx, client.SessionOptions{Grants: grants})
		})
	}
	return f.playLocally(ctx, s)
}

func (f *replayFlags) playLocally(ctx context.Context, s *settings.Settings) error {
	var needs localNeeds
	for _, call := range f.calls {
		needs.grants = needs.grants || f.allowGrants && len(call.Request.Grants) > 0
		needs.trials = needs.trials || call.Request.Trial != nil
	}
	provider, grants, err := needs.start(ctx, s)
	if err != nil {
		return err
	}
	defer provider.Close()
	manager, err := sessions.NewManager(provider, sessions.Config{Broker: grants})
	if err != nil {
		return err
	}
	defer manager.Close()
	return playOn(ctx, f, grants.Sandbox(provider, localCaller), func(ctx context.Context, grants []string) (*sessions.Session, error) {
		session, _, err := manager.Open(ctx, sessions.Options{Owner: localCaller, Grants: grants})
		return session, err
	})
}

// playOn is generic because a daemon's sessions and local ones are of different types.
func playOn[S replay.Session[S]](ctx context.Context, f *replayFlags, fresh sandbox.Runner, open func(context.Context, []string) (S, error)) error {
	player := replay.Player[S]{
		Fresh:       fresh,
		Open:        open,
		Floor:       f.floor.Isolation,
		AllowGrants: f.allowGrants,
		Report:      f.report,
	}
	return player.Play(ctx, f.calls)
}

func (f *replayFlags) report(index int, call *attest.Call, skipped string) {
	if skipped == "" {
		f.same++
		fmt.Println(callLine(index, call) + "  same")
	} else {
		f.skipped++
		fmt.Println(callLine(index, call) + "  skipped: " + skipped)
	}
}
