package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/bench/internal/rig"
	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/internal/dev/cgroup"
)

// users measures one caller's end users against each other, on a wasm daemon with default settings.
func users(ctx context.Context, r *report) {
	_, granted, stop := startAPI(ctx)
	defer stop()
	d := startDaemon(ctx, granted...)
	defer d.stop()
	// As in an application, this client waits when the daemon is busy.
	app := must(client.New(client.Config{URL: d.URL, Token: d.Tokens[0]}))
	defer app.Close()

	cell := runStep(ctx, must(app.OpenSession(ctx, client.SessionOptions{User: "ann"})), js(hello))
	cell()
	alone := "alone: " + formatPercentiles(timeWithPauses(300, cell))
	for _, neighbour := range []struct {
		does, code, target string
		users              int
	}{
		{"another user sleeps in 20 chats", "await new Promise((wake) => setTimeout(wake, 1e6))", "p99 < 25 ms", 1},
		{"another user spins in 20 chats", "for (;;);", "p99 < 25 ms", 1},
		{"20 other users spin", "for (;;);", "", 20},
	} {
		stop := occupyChats(ctx, app, neighbour.users, neighbour.code)
		time.Sleep(500 * time.Millisecond)
		beside := timeWithPauses(600/neighbour.users, cell)
		stop()
		r.row("Warm cell, while "+neighbour.does, formatPercentiles(beside), alone, neighbour.target, rig.Percentile(beside, 99) < 25*time.Millisecond)
	}

	const what = "%d users at once each open a chat and make an API call of 1 s, until the last is answered"
	r.within(fmt.Sprintf(what, 200), callTogether(ctx, app, 200), 4*time.Second)
	took := callTogether(ctx, app, 2000)
	r.info(fmt.Sprintf(what, 2000), formatMillis(took), fmt.Sprintf("peak memory: %d MiB", must(cgroup.PeakBytes(d.Cmd.Process.Pid))>>20))
}

// occupyChats runs code again and again in 20 chats of that many users, until stop is called.
func occupyChats(ctx context.Context, app *client.Client, users int, code string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var all sync.WaitGroup
	for i := range 20 {
		session := must(app.OpenSession(ctx, client.SessionOptions{User: fmt.Sprint("neighbour", i%users)}))
		all.Go(func() {
			for ctx.Err() == nil {
				if _, err := session.Run(ctx, js(code)); err != nil {
					mustBeCapacity(err)
				}
			}
		})
	}
	return func() {
		cancel()
		all.Wait()
	}
}

// callTogether returns how long it takes until every user has its answer. It panics if one gets none.
func callTogether(ctx context.Context, app *client.Client, users int) time.Duration {
	req := js("await host.get('/customers/slowest')")
	req.Grants = []string{"api"}
	began := time.Now()
	var all sync.WaitGroup
	for i := range users {
		all.Go(func() {
			session := must(app.OpenSession(ctx, client.SessionOptions{User: fmt.Sprint("user", i), Grants: req.Grants}))
			runStep(ctx, session, req)()
		})
	}
	all.Wait()
	return time.Since(began)
}
