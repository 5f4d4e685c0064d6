package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/bench/internal/rig"
	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func peer(ctx context.Context, name string, count int, source string) time.Duration {
	out := must(rig.Command(ctx, "node", "bench/peers/peers.js", name, strconv.Itoa(count), source).Output())
	return time.Duration(must(strconv.ParseFloat(strings.TrimSpace(string(out)), 64)) * float64(time.Millisecond))
}

// daemon is a plimsolld process with two callers.
type daemon struct {
	*rig.Daemon
	a, b *client.Client
}

// inMemory is for the rows whose targets leave the disk out. The durable suite has the others.
const inMemory = "PLIMSOLL_STORE=off"

func startDaemon(ctx context.Context, env ...string) *daemon {
	d := must(rig.Start(ctx, 2, env...))
	return &daemon{Daemon: d, a: d.Clients[0], b: d.Clients[1]}
}

// stop first closes the sessions of a daemon with boxes, which would outlive it.
func (d *daemon) stop() {
	if ctx := context.Background(); slices.Contains(d.Cmd.Env, "SANDBOX_PROVIDER=docker") || slices.Contains(d.Cmd.Env, "SANDBOX_PROVIDER=kubernetes") {
		for _, session := range must(d.a.Sessions(ctx, client.SessionFilter{})) {
			must(0, d.a.DeleteSession(ctx, session.ID))
		}
	}
	must(0, d.Stop())
}

func js(code string) sandbox.Request {
	return sandbox.Request{Language: sandbox.LanguageJavaScript, Code: code}
}

// succeed returns a step that runs a request, which must not fail.
func succeed(ctx context.Context, runner sandbox.Runner, req sandbox.Request) func() {
	return func() {
		if res := must(runner.Run(ctx, req)); res.Outcome != sandbox.OutcomeOK {
			panic(fmt.Sprintf("%.80s: %+v", req.Code, res.Error))
		}
	}
}
