// Package server serves a provider as plimsoll.v1.SandboxService, over Connect, gRPC
// and gRPC-Web, with health checks and reflection.
package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"runtime"
	"time"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	rpc "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1/plimsollv1connect"
	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/machine"
	"github.com/plimsoll-sandbox/plimsoll/internal/run"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

// Config holds a [Server]'s settings. Provider and Callers are required. Zero in any
// other field means its default.
type Config struct {
	// Provider runs the code. The server does not close it.
	Provider *sandbox.Provider
	// Callers says whom each bearer token belongs to. See [SingleToken] for the simplest.
	Callers Authenticator
	// Broker holds the grants. Without one there are none.
	Broker *broker.Broker
	// MinimumIsolation is the operator's floor, which no request can lower.
	MinimumIsolation sandbox.Isolation

	// AllowedOrigins are the web origins whose pages may call, such as "https://app.example.com". Pages on
	// the server's own origin always may. A page needs a session token.
	AllowedOrigins []string

	// ConcurrentRuns is how many calls compute at once. One that sleeps or waits for an API does not
	// count. The default is four for each processor.
	ConcurrentRuns int
	// QueueLength is how many of one end user's calls may wait to run. The default is 256. A caller's
	// fresh runs count as one user, and a whole caller may have 16 times as many waiting.
	QueueLength int
	// QueueWait is how long a call may wait to run before it is refused. The default is 5 seconds.
	QueueWait time.Duration
	// RunsPerSecond limits each caller's rate, with bursts of as many. The default is no limit.
	RunsPerSecond float64
	// MemoryBytes is the budget that requests, answers, wasm sandboxes and saves all draw on. Boxes have
	// memory of their own. The default is three quarters of the machine's or the cgroup's memory, or half
	// if sessions have no store.
	MemoryBytes int64
	// TuneRuntime makes Go's memory limit and its collections follow that budget. Without it, garbage can
	// take as much again. It affects the whole process, so set it only if that does little else.
	TuneRuntime bool

	// Sessions configures the session manager. The server overwrites its Admit, Broker and Logger.
	Sessions sessions.Config
	// DisableSessions makes the server refuse every request about a session.
	DisableSessions bool

	// Logger gets one audit line for each run, and never code, output, tokens or session IDs.
	// The default discards.
	Logger *slog.Logger
	// OnRun, if set, is told of each run when it has ended or been refused. It must be quick, and
	// safe for concurrent use.
	OnRun func(context.Context, *Report)
}

// A Server is an [http.Handler] for the API. It does not listen or set up TLS: the program that serves it
// does. gRPC needs it to be served over HTTP/2.
type Server struct {
	config        Config
	dispatcher    *run.Dispatcher
	sessions      *sessions.Manager
	runs          *admit.Gate
	scaling       *admit.Gate
	rates         *admit.Rates
	bodies        *bodyReader
	memory        *admit.Memory
	loads         loads
	health        health
	origins       origins
	sessionTokens sessionTokens
	mux           *http.ServeMux

	// closing ends when Close is called.
	closing context.Context
	close   context.CancelFunc
}

// New returns a server. Close it before its provider.
func New(config Config) (*Server, error) {
	if config.Provider == nil || config.Callers == nil {
		return nil, errors.New("server: a provider and callers are required")
	}
	s := &Server{dispatcher: run.New(config.Provider.Backend)}
	var err error
	s.origins, err = parseOrigins(config.AllowedOrigins)
	if err != nil {
		return nil, err
	}
	s.sessionTokens.store = config.Sessions.Store
	s.loads.byShare = map[admit.Share]*load{}
	limits := s.dispatcher.Description.Limits
	config.ConcurrentRuns = cmp.Or(config.ConcurrentRuns, 4*runtime.GOMAXPROCS(0))
	config.MemoryBytes = cmp.Or(config.MemoryBytes, defaultMemory(&config))
	config.QueueLength = cmp.Or(config.QueueLength, admit.DefaultQueueLength)
	config.QueueWait = cmp.Or(config.QueueWait, admit.DefaultQueueWait)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	config.Sessions.Admit = s.admitToSession
	config.Sessions.Broker = config.Broker
	config.Sessions.Logger = config.Logger
	s.config = config
	s.runs = admit.NewGate("a processor", config.ConcurrentRuns, config.QueueLength, config.QueueWait)
	s.scaling = admit.NewGate("a turn to scale a picture", runtime.GOMAXPROCS(0), config.QueueLength, config.QueueWait)
	s.rates = admit.NewRates(config.RunsPerSecond)
	s.memory = admit.NewMemory(admit.MemoryConfig{
		Limit:       config.MemoryBytes,
		LargestCall: limits.MemoryBytes + limits.DiskBytes,
		QueueLength: config.QueueLength,
		QueueWait:   config.QueueWait,
		TuneRuntime: config.TuneRuntime,
	})
	s.bodies = newBodyReader(limits)

	if !config.DisableSessions {
		s.sessions, err = sessions.NewManager(config.Provider, config.Sessions)
		if err != nil {
			return nil, err
		}
	}
	s.closing, s.close = context.WithCancel(context.Background())
	s.route()
	return s, nil
}

// defaultMemory leaves a quarter of the memory for the program itself and for garbage. Sessions with no
// store take another, outside the budget.
func defaultMemory(config *Config) int64 {
	if config.Sessions.Store == nil && !config.DisableSessions {
		return machine.MemoryBytes() / 2
	}
	return machine.MemoryBytes() / 4 * 3
}

func (s *Server) route() {
	s.mux = http.NewServeMux()
	api := func(path string, handler http.Handler) { s.mux.Handle(path, s.middleware(handler)) }
	options := connect.WithHandlerOptions(codecs, fastGzip(), connect.WithCompressMinBytes(1024))
	api(rpc.NewSandboxServiceHandler(service{s}, options))
	api(rpc.NewUsageServiceHandler(service{s}, options))
	api(rpc.NewPictureServiceHandler(service{s}, options))

	// Health checks and reflection need no token, so their requests must be small and quick.
	small := connect.WithReadMaxBytes(4096)
	public := func(path string, handler http.Handler) { s.mux.Handle(path, withWriteDeadline(handler)) }
	reflector := grpcreflect.NewStaticReflector(rpc.SandboxServiceName, rpc.UsageServiceName, rpc.PictureServiceName, grpchealth.HealthV1ServiceName)
	public(grpchealth.NewHandler(grpcChecker{s}, small))
	public(grpcreflect.NewHandlerV1(reflector, small))
	public(grpcreflect.NewHandlerV1Alpha(reflector, small))
	s.mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	s.mux.HandleFunc("GET /readyz", s.serveReady)
}

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// On HTTP/1, even an answer that ignores the body waits for it, so every request needs this deadline.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(transferWait))
	s.mux.ServeHTTP(w, r)
}

// Close interrupts the calls in flight, refuses new ones, and closes the session manager. Sessions that
// are in a store outlive it.
func (s *Server) Close() error {
	s.close()
	if s.sessions == nil {
		return nil
	}
	return s.sessions.Close()
}

// admitToSession applies the operator's floor this late so that a repeated request ID still gets its
// stored answer after the floor was raised.
func (s *Server) admitToSession(ctx context.Context, caller string) (release func(), err error) {
	if err := s.checkFloor(callOf(ctx)); err != nil {
		return nil, err
	}
	return s.admit(ctx, caller)
}

// admit waits for a processor, within the caller's rate.
func (s *Server) admit(ctx context.Context, _ string) (release func(), err error) {
	c := callOf(ctx)
	if err := s.rates.Take(c.share); err != nil {
		return nil, err
	}
	release, err = c.ticket.Admit(ctx, s.runs)
	if err != nil {
		return nil, err
	}
	if err := s.reauthenticate(ctx, c); err != nil {
		release()
		return nil, err
	}
	return release, nil
}
