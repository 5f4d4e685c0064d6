package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/backends"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

// localCaller is who runs code when there is no daemon.
const localCaller = "default"

// closeWait keeps a daemon that has gone from holding up the exit.
const closeWait = 3 * time.Second

// target is where code runs: on a daemon if there is a URL, and otherwise in this process.
type target struct {
	url     string
	session string
	floor   isolationFlag
	grants  []string
	widen   bool
	trials  bool
}

// addPlaceFlags adds those that need no session or grant.
func (t *target) addPlaceFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.url, "url", "", "the daemon to call, with the token in PLIMSOLL_TOKEN (default: PLIMSOLL_URL, or else run here)")
	cmd.Flags().Var(&t.floor, "min-isolation", "run nothing below this tier: process, container, kernel or vm")
}

func (t *target) addFlags(cmd *cobra.Command) {
	t.addPlaceFlags(cmd)
	cmd.Flags().StringVar(&t.session, "session", "", "open or rejoin the session with this `key`")
	cmd.Flags().StringSliceVar(&t.grants, "grant", nil, "let the code use the grant with this `name`; may be repeated")
	cmd.Flags().BoolVar(&t.widen, "widen-grants", false, "add the grants that the session lacks, which loses its variables")
}

// open returns a runner and what closes it. With keep, calls share a session even if
// none was named; that session ends with the runner.
func (t *target) open(ctx context.Context, keep bool) (_ sandbox.Runner, closeRunner func(), _ error) {
	s, err := settings.Load(os.Getenv)
	if err != nil {
		return nil, nil, err
	}
	if url := cmp.Or(t.url, s.URL); url != "" {
		return t.remote(ctx, s, url, keep)
	}
	if t.session != "" {
		return nil, nil, errors.New("--session needs a daemon to keep the session: give --url or set PLIMSOLL_URL")
	}
	provider, grants, err := localNeeds{grants: len(t.grants) > 0, trials: t.trials}.start(ctx, s)
	if err != nil {
		return nil, nil, err
	}
	if !keep {
		return grants.Sandbox(provider, localCaller), func() { _ = provider.Close() }, nil
	}
	manager, err := sessions.NewManager(provider, sessions.Config{Broker: grants})
	if err != nil {
		return nil, nil, errors.Join(err, provider.Close())
	}
	closeRunner = func() { _, _ = manager.Close(), provider.Close() }
	session, _, err := manager.Open(ctx, sessions.Options{Owner: localCaller, MinimumIsolation: t.floor.Isolation, Grants: t.grants})
	if err != nil {
		closeRunner()
		return nil, nil, err
	}
	return session, closeRunner, nil
}

// localNeeds are what code that runs in this process will use.
type localNeeds struct{ grants, trials bool }

func (n localNeeds) start(ctx context.Context, s *settings.Settings) (_ *sandbox.Provider, grants *broker.Broker, err error) {
	if n.grants {
		if s.GrantsFile == "" {
			return nil, nil, errors.New("a grant needs a daemon, or a grants file in PLIMSOLL_GRANTS_FILE")
		}
		if grants, err = broker.Load(s.GrantsFile, broker.Config{Caller: localCaller, Logger: slog.Default()}); err != nil {
			return nil, nil, err
		}
	}
	s.Provider = cmp.Or(s.Provider, "wasm")
	provider, err := backends.OpenAboveFloor(ctx, s, backends.Options{Trials: n.trials, OnFetch: notify, OnBuild: notify})
	return provider, grants, err
}

func (t *target) remote(ctx context.Context, s *settings.Settings, url string, keep bool) (sandbox.Runner, func(), error) {
	c, err := newClient(s, url)
	if err != nil {
		return nil, nil, err
	}
	if t.session == "" && !keep {
		return c.Sandbox, func() {}, nil
	}
	session, err := c.OpenSession(ctx, client.SessionOptions{Key: t.session, MinimumIsolation: t.floor.Isolation, Grants: t.grants, WidenGrants: t.widen})
	if err != nil {
		return nil, nil, err
	}
	return session, func() {
		if t.session == "" {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeWait)
			defer cancel()
			_ = session.Close(ctx) // If this fails, it expires.
		}
	}, nil
}

func newClient(s *settings.Settings, url string) (*client.Client, error) {
	if s.Token == "" {
		return nil, errors.New("set PLIMSOLL_TOKEN to call a daemon")
	}
	return client.New(client.Config{URL: url, Token: s.Token, CAFile: s.CAFile, AllowInsecureHTTP: s.AllowInsecureHTTP})
}

// daemonClient is newClient for a command that always needs a daemon. An empty url means the usual one.
func daemonClient(url string) (*client.Client, error) {
	s, err := settings.Load(os.Getenv)
	if err != nil {
		return nil, err
	}
	return newClient(s, cmp.Or(url, s.URL))
}

// untilSignal returns the command's context, which an interrupt or SIGTERM ends.
func untilSignal(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
}

func notify(notice string) { fmt.Fprintln(os.Stderr, "plimsoll:", notice) }

type isolationFlag struct{ sandbox.Isolation }

func (f *isolationFlag) Set(name string) error { return f.UnmarshalText([]byte(name)) }
func (*isolationFlag) Type() string            { return "tier" }
