package server_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/disabled"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/server"
)

type strictCaller struct{}

func (strictCaller) Authenticate(context.Context, string) (server.Caller, error) {
	return server.Caller{Name: "strict", MinimumIsolation: sandbox.IsolationKernel}, nil
}

func TestRefusals(t *testing.T) {
	provider := Wasm(t, wasm.Config{})
	for name, c := range map[string]struct {
		config server.Config
		req    sandbox.Request
		reason sandbox.Reason
		words  string
	}{
		"an unknown token":     {server.Config{Callers: server.SingleToken("other")}, JS("1"), sandbox.ReasonPermission, "token"},
		"a long source":        {server.Config{}, JS(strings.Repeat(" ", 1<<20+1)), sandbox.ReasonRequest, "source limit of 1 MiB"},
		"a missing language":   {server.Config{}, sandbox.Request{Language: sandbox.LanguagePython}, sandbox.ReasonUnsupported, "python"},
		"an unknown floor":     {server.Config{}, sandbox.Request{Language: 1, MinimumIsolation: 9}, sandbox.ReasonRequest, "minimumIsolation"},
		"the request's floor":  {server.Config{}, sandbox.Request{Language: 1, MinimumIsolation: sandbox.IsolationVM}, sandbox.ReasonIsolation, "floor is vm"},
		"the operator's floor": {server.Config{MinimumIsolation: sandbox.IsolationContainer}, JS("1"), sandbox.ReasonIsolation, "operator's floor is container"},
		"the caller's floor":   {server.Config{Callers: strictCaller{}}, JS("1"), sandbox.ReasonIsolation, "operator's floor is kernel"},
		"no provider":          {server.Config{Provider: disabled.New()}, JS("1"), sandbox.ReasonEnvironment, "SANDBOX_PROVIDER"},
	} {
		t.Run(name, func(t *testing.T) {
			if c.config.Provider == nil {
				c.config.Provider = provider
			}
			runner := Client(t, Serve(t, c.config).URL, "a").Sandbox
			for _, c.req.OnOutput = range []func(sandbox.Chunk){nil, func(sandbox.Chunk) {}} {
				_, err := runner.Run(t.Context(), c.req)
				Refused(t, err, c.reason, c.words)
				if errors.Is(err, sandbox.ErrInsufficientIsolation) != (c.reason == sandbox.ReasonIsolation) {
					t.Error("errors.Is is wrong about", err)
				}
			}
		})
	}
}

func TestSessionsCanBeTurnedOff(t *testing.T) {
	c := Client(t, Serve(t, server.Config{DisableSessions: true}).URL, "a")
	_, err := c.OpenSession(t.Context(), client.SessionOptions{Key: "k"})
	Refused(t, err, sandbox.ReasonUnsupported, "turned off")
	if desc := Must(c.Describe(t.Context())); desc.MaxSessions != 0 || desc.Caller != "a" || desc.Limits.MemoryBytes != 256<<20 {
		t.Errorf("got %+v", desc)
	}
}

func TestOverloadIsRefusedAndSparesOtherCallers(t *testing.T) {
	url := Serve(t, server.Config{ConcurrentRuns: 4, QueueWait: 50 * time.Millisecond}).URL
	greedy := impatient(t, url, "token-greedy").Sandbox
	ctx, hangUp := context.WithCancel(t.Context())
	running := make(chan struct{})
	for range 3 {
		req := JS("console.log('running'); for (;;);")
		req.Timeout, req.OnOutput = 5*time.Minute, func(sandbox.Chunk) { running <- struct{}{} }
		go func() { _, _ = greedy.Run(ctx, req) }()
		<-running
	}
	_, err := greedy.Run(t.Context(), JS("1"))
	Refused(t, err, sandbox.ReasonCapacity, "for a processor")
	Value(t, Client(t, url, "other").Sandbox, "1")

	hangUp()
	Eventually(t, "hanging up frees the slots", func() bool { _, err := greedy.Run(t.Context(), JS("1")); return err == nil })
}

func TestTheLogHoldsNoSecret(t *testing.T) {
	var log bytes.Buffer
	listening := Serve(t, server.Config{Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	session := Must(Client(t, listening.URL, "a").OpenSession(t.Context(), client.SessionOptions{Key: "the-key"}))
	res := Must(session.Run(t.Context(), JS("console.log('the-' + 'output'); 'the-code'")))
	listening.Close()
	if !strings.Contains(log.String(), res.Record.SHA256) {
		t.Fatal("the run was not logged:", log.String())
	}
	for _, secret := range []string{"the-code", "the-output", "the-key", "token-a", session.ID()} {
		if strings.Contains(log.String(), secret) {
			t.Error("the log has", secret)
		}
	}
}
