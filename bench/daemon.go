package main

import (
	"context"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/bench/internal/rig"
	"github.com/plimsoll-sandbox/plimsoll/client"
)

// A daemon is a plimsolld process with two callers.
type daemon struct {
	*rig.Daemon
	// a is the usual caller. b is for the rows that show how one caller's load affects another.
	a, b *client.Client
}

// inMemory turns the session store off, for rows whose targets do not include writing to disk. The durable
// suite measures with the store on.
const inMemory = "PLIMSOLL_STORE=off"

func startDaemon(ctx context.Context, env ...string) *daemon {
	d := must(rig.Start(ctx, 2, env...))
	return &daemon{Daemon: d, a: d.Clients[0], b: d.Clients[1]}
}

// stop ends the daemon. A session's box would outlive the daemon, so such sessions are deleted first.
func (d *daemon) stop() {
	ctx := context.Background()
	hasBoxes := slices.ContainsFunc([]string{"docker", "kubernetes", "gvisor"}, func(name string) bool {
		return slices.Contains(d.Cmd.Env, "SANDBOX_PROVIDER="+name)
	})
	if hasBoxes {
		for _, session := range must(d.a.Sessions(ctx, client.SessionFilter{})) {
			must(0, d.a.DeleteSession(ctx, session.ID))
		}
	}
	must(0, d.Stop())
}

// sessionWith opens a session and runs code in it.
func (d *daemon) sessionWith(ctx context.Context, code string) *client.Session {
	session := must(d.a.OpenSession(ctx, client.SessionOptions{}))
	runStep(ctx, session, js(code))()
	return session
}
