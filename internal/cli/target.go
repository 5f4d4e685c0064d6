package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/backends"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

// localCaller is the caller's name, in the grants file, for code that runs with no daemon.
const localCaller = "default"

// closeWait bounds the closing of a session, so that a daemon which has gone does not hold up the exit.
const closeWait = 3 * time.Second

// target is where code runs: on a daemon if there is a URL, and otherwise in this process.
type target struct {
	url     string
	session string
	floor   isolationFlag
	grants  []string
	widen   bool
	endUser endUserFlags
	// trials is set by a command that needs the simulators. The other fields are flags.
	trials bool
}

// addURLAndFloorFlags is for a command that takes no --session.
func (t *target) addURLAndFloorFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.url, "url", "", "the daemon to call, with the token in PLIMSOLL_TOKEN (default: PLIMSOLL_URL, or else run here)")
	cmd.Flags().Var(&t.floor, "min-isolation", "run nothing below this tier: process, container, kernel or vm")
}

func (t *target) addFlags(cmd *cobra.Command) {
	t.addURLAndFloorFlags(cmd)
	cmd.Flags().StringVar(&t.session, "session", "", "open or rejoin the session with this `key`")
	cmd.Flags().StringSliceVar(&t.grants, "grant", nil, "let the code use the grant with this `name`; may be repeated")
	cmd.Flags().BoolVar(&t.widen, "widen-grants", false, "add the grants that the session lacks, which loses its variables")
	t.endUser.addFlags(cmd)
}

// A sessionMode says where calls run when --session names no session.
type sessionMode int

const (
	// freshSandboxes gives each call a sandbox of its own.
	freshSandboxes sessionMode = iota
	// sharedSession runs all calls in one new session, which ends when the runner is closed.
	sharedSession
)

// open returns a runner for the target, and the function that closes it.
func (t *target) open(ctx context.Context, mode sessionMode) (_ sandbox.Runner, closeRunner func(), _ error) {
	s, err := settings.FromEnv()
	if err != nil {
		return nil, nil, err
	}
	if t.endUser.needsSession() {
		mode = sharedSession
	}
	if url := cmp.Or(t.url, s.URL); url != "" {
		return t.openRemote(ctx, s, url, mode)
	}
	if t.session != "" {
		return nil, nil, errors.New("--session needs a daemon to keep the session: give --url or set PLIMSOLL_URL")
	}
	provider, grants, err := localNeeds{grants: len(t.grants) > 0, trials: t.trials}.start(ctx, s)
	if err != nil {
		return nil, nil, err
	}
	if mode == freshSandboxes {
		return grants.Sandbox(provider, localCaller), func() { _ = provider.Close() }, nil
	}
	manager, err := sessions.NewManager(provider, sessions.Config{Broker: grants})
	if err != nil {
		return nil, nil, errors.Join(err, provider.Close())
	}
	closeRunner = func() {
		_ = manager.Close()
		_ = provider.Close()
	}
	session, _, err := manager.Open(ctx, sessions.Options{
		Owner:            localCaller,
		User:             t.endUser.name,
		Attributes:       t.endUser.attributes,
		MinimumIsolation: t.floor.Isolation,
		Grants:           t.grants,
	})
	if err != nil {
		closeRunner()
		return nil, nil, err
	}
	return session, closeRunner, nil
}

// localNeeds says what code that runs in this process will use, so that nothing else is loaded.
type localNeeds struct{ grants, trials bool }

// start starts the provider, which is wasm unless the settings name another. The broker is nil if no grant is
// needed.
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

func (t *target) openRemote(ctx context.Context, s *settings.Settings, url string, mode sessionMode) (sandbox.Runner, func(), error) {
	c, err := newClient(s, url)
	if err != nil {
		return nil, nil, err
	}
	if t.session == "" && mode == freshSandboxes {
		return c.Sandbox, func() {}, nil
	}
	session, err := c.OpenSession(ctx, t.sessionOptions(t.session))
	if err != nil {
		return nil, nil, err
	}
	return session, func() {
		// A session with a key is left for the next command to rejoin.
		if t.session == "" {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeWait)
			defer cancel()
			_ = session.Close(ctx) // If this fails, the session expires.
		}
	}, nil
}

func (t *target) sessionOptions(key string) client.SessionOptions {
	return client.SessionOptions{
		Key:              key,
		User:             t.endUser.name,
		Attributes:       t.endUser.attributes,
		MinimumIsolation: t.floor.Isolation,
		Grants:           t.grants,
		WidenGrants:      t.widen,
	}
}

func newClient(s *settings.Settings, url string) (*client.Client, error) {
	if s.Token == "" {
		return nil, errors.New("set PLIMSOLL_TOKEN to call a daemon")
	}
	return client.New(client.Config{URL: url, Token: s.Token, CAFile: s.CAFile, AllowInsecureHTTP: s.AllowInsecureHTTP})
}

const daemonURLHelp = "the daemon to call, with the token in PLIMSOLL_TOKEN (default: PLIMSOLL_URL, or else " + client.DefaultURL + ")"

// daemonClient returns a client for a command that always needs a daemon. An empty url means PLIMSOLL_URL, or
// else [client.DefaultURL].
func daemonClient(url string) (*client.Client, error) {
	s, err := settings.FromEnv()
	if err != nil {
		return nil, err
	}
	return newClient(s, cmp.Or(url, s.URL))
}
