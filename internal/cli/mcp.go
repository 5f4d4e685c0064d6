package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/machine"
	"github.com/plimsoll-sandbox/plimsoll/internal/cli/mcptool"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/encryption"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
	"github.com/plimsoll-sandbox/plimsoll/sessions/sqlite"
)

type mcpFlags struct {
	target
	tool     mcptool.Config
	http     mcptool.HTTPConfig
	language string
	state    string
}

func mcpCommand() *cobra.Command {
	f := new(mcpFlags)
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Offer the executeCode tool to an MCP client",
		Long: `Offer the executeCode tool to an MCP client, on standard input and output or over HTTP.

Each conversation gets a sandbox of its own. A result gives the model a handle, with which
it gets back to that sandbox over any connection, and after a restart, until it expires.
Without a daemon the code runs in this process, on the wasm provider unless
SANDBOX_PROVIDER names another. wasm needs --min-isolation process.`,
		Example: "  plimsoll mcp --min-isolation process\n  plimsoll mcp --url http://127.0.0.1:8750 --http 127.0.0.1:8751 --callers mcp-callers.yaml",
		Args:    cobra.NoArgs,
		RunE:    f.run,
	}
	f.floor.Isolation = sandbox.IsolationKernel
	f.addURLAndFloorFlags(cmd)
	flags := cmd.Flags()
	flags.StringSliceVar(&f.grants, "grant", nil, "let the code use the grant with this `name`; may be repeated")
	flags.StringVar(&f.tool.User, "user", "", "without --http, the `name` of the end user")
	flags.StringVar(&f.tool.AccessCommand, "access-command", "", "a `program` that prints the user's grants, attributes and credentials, asked at each call")
	flags.StringVar(&f.state, "state", "auto", "what ties calls to a sandbox: `mode` handle, connection, or auto for a handle and otherwise the connection")
	flags.StringVar(&f.tool.Conversation, "conversation", "", "without --http, run every call in the sandbox with this `name`, and give the model no handle")
	flags.StringVar(&f.language, "language", "javascript", "the `language` of code for which the model names none")
	flags.DurationVar(&f.tool.Timeout, "timeout", 0, "the time limit of each call, such as 5s (default: the provider's)")
	flags.IntVar(&f.tool.MaxOutputBytes, "max-output-bytes", 16<<10, "how many `bytes` of a result's texts the model gets")
	flags.StringVar(&f.http.Addr, "http", "", "serve streamable HTTP at /mcp on this `address`, such as 127.0.0.1:8751")
	flags.StringVar(&f.http.CallersFile, "callers", "", "with --http, the `file` of those who may connect, as kept by plimsoll callers")
	flags.BoolVar(&f.http.AllowPlain, "allow-plain-http", false, "with --http, listen beyond loopback without TLS")
	flags.DurationVar(&f.http.IdleTimeout, "idle-timeout", time.Hour, "with --http, end an MCP session that has had no request for this long")
	flags.IntVar(&f.tool.MaxConnections, "max-sessions", 1000, "with --http, the `number` of MCP sessions that one caller may have")
	return cmd
}

func (f *mcpFlags) check(cmd *cobra.Command) error {
	for _, name := range []string{"callers", "allow-plain-http", "idle-timeout", "max-sessions"} {
		if f.http.Addr == "" && cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s needs --http", name)
		}
	}
	switch {
	case f.http.Addr != "" && f.http.CallersFile == "":
		return errors.New("--http needs --callers FILE. Make one, and a token, with: plimsoll callers create NAME --file FILE")
	case f.http.Addr != "" && f.tool.User != "":
		return errors.New("--user is for stdio: with --http, each caller is the user")
	case f.http.Addr != "" && f.tool.Conversation != "":
		return errors.New("--conversation is for stdio: with --http, send the header Plimsoll-Conversation")
	case cmd.Flags().Changed("conversation") && f.tool.Conversation == "":
		return errors.New("--conversation needs a name")
	case !slices.Contains([]mcptool.StateMode{mcptool.StateAuto, mcptool.StateHandle, mcptool.StateConnection}, mcptool.StateMode(f.state)):
		return fmt.Errorf("--state must be auto, handle or connection, not %q", f.state)
	case f.tool.Timeout < 0 || f.tool.MaxOutputBytes <= 0 || f.tool.MaxConnections <= 0 || f.http.IdleTimeout <= 0:
		return errors.New("--timeout, --max-output-bytes, --max-sessions and --idle-timeout must be positive")
	}
	return nil
}

func (f *mcpFlags) run(cmd *cobra.Command, _ []string) error {
	if err := f.check(cmd); err != nil {
		return err
	}
	language, err := sandbox.ParseLanguage(f.language)
	if err != nil {
		return fmt.Errorf("--language: %w", err)
	}
	s, err := settings.FromEnv()
	if err != nil {
		return err
	}
	ctx, stop := untilSignal(cmd)
	defer stop()
	// Catch SIGPIPE. Otherwise a write to a client that has gone would kill the process before its session is
	// closed.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	f.tool.State = mcptool.StateMode(f.state)
	f.tool.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: s.LogLevel}))
	backend, closeBackend, err := f.backend(ctx, s)
	if err != nil {
		return err
	}
	defer closeBackend()
	f.tool.Backend = backend
	f.tool.MinimumIsolation = f.floor.Isolation
	f.tool.Grants = f.grants
	f.tool.DefaultLanguage = language
	if f.http.Addr == "" {
		return mcptool.New(f.tool).ServeStdio(ctx)
	}
	f.http.TLSCert = s.TLSCert
	f.http.TLSKey = s.TLSKey
	return mcptool.New(f.tool).ListenAndServe(ctx, f.http)
}

// backend returns where the tool's code runs: on the daemon if there is one, and otherwise in this process.
func (f *mcpFlags) backend(ctx context.Context, s *settings.Settings) (_ mcptool.Backend, closeBackend func(), _ error) {
	if url := cmp.Or(f.url, s.URL); url != "" {
		c, err := newClient(s, url)
		return mcptool.Remote{Client: c}, func() { _ = c.Close() }, err
	}
	provider, grants, err := localNeeds{grants: len(f.grants) > 0}.start(ctx, s)
	if err != nil {
		return nil, nil, err
	}
	// With no daemon in front, this process must share its processors and its memory by itself.
	queueLength := cmp.Or(s.QueueLength, admit.DefaultQueueLength)
	queueWait := cmp.Or(s.QueueWait, admit.DefaultQueueWait)
	runs := admit.NewGate("a processor", cmp.Or(s.ConcurrentRuns, 4*runtime.GOMAXPROCS(0)), queueLength, queueWait)
	limits := provider.Describe().Limits
	memory := admit.NewMemory(admit.MemoryConfig{
		Limit:       cmp.Or(s.MemoryBudget, machine.MemoryBytes()/2),
		LargestCall: limits.MemoryBytes + limits.DiskBytes,
		QueueLength: queueLength,
		QueueWait:   queueWait,
		TuneRuntime: true,
	})
	store, closeStore, err := f.openStore(ctx, s)
	if err != nil {
		return nil, nil, errors.Join(err, provider.Close())
	}
	f.tool.EndsWithClient = store == nil && f.http.Addr == "" && f.tool.State != mcptool.StateConnection
	config := s.SessionsConfig(store)
	config.Broker = grants
	config.Admit = func(ctx context.Context, _ string) (func(), error) { return admit.TicketOf(ctx).Admit(ctx, runs) }
	manager, err := sessions.NewManager(provider, config)
	if err != nil {
		closeStore()
		return nil, nil, errors.Join(err, provider.Close())
	}
	closeBackend = func() {
		_ = manager.Close()
		_ = provider.Close()
		closeStore()
	}
	return mcptool.Embedded{Provider: provider, Sessions: manager, Broker: grants, Memory: memory, Owner: localCaller}, closeBackend, nil
}

// openStore opens the store that every `plimsoll mcp` of this user and provider shares, since a client may start a
// process for each call. It returns nil if sandboxes are to be held in memory.
func (f *mcpFlags) openStore(ctx context.Context, s *settings.Settings) (store sessions.Store, closeStore func(), _ error) {
	if s.DisableStore || (f.tool.State == mcptool.StateConnection && f.tool.Conversation == "") {
		return nil, func() {}, nil
	}
	dir, err := s.StateFolder()
	if err == nil {
		store, err = sqlite.OpenWith(ctx, sqlite.Config{
			Dir:     filepath.Join(dir, "mcp", s.Provider),
			Shared:  true,
			KeyFile: s.EncryptionKeyFile,
			Logger:  f.tool.Logger,
		})
	}
	if errors.Is(err, encryption.ErrKey) {
		return nil, nil, err
	}
	if err != nil {
		// This command has never needed a folder, so it still starts on a read-only disk.
		f.tool.Logger.Warn("sandboxes will end with this process, because they cannot be stored: set PLIMSOLL_STATE_DIR", "error", err)
		return nil, func() {}, nil
	}
	return store, func() { _ = store.Close() }, nil
}
