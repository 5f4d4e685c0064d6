package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/bench/internal/rig"
	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const image = "plimsoll/sandbox"

var nodeHello = []string{"/opt/plimsoll/env/bin/node", "-e", hello}

func docker(ctx context.Context, args ...string) string {
	return strings.TrimSpace(string(must(rig.Command(ctx, "docker", args...).Output())))
}

func dockerRun(runtime string) []string {
	return []string{"run", "--rm", "--pull=never", "--network=none", "--runtime=" + runtime, "--entrypoint="}
}

func (r *report) hasDocker() bool {
	has := os.Getenv("DOCKER_HOST") != ""
	if !has {
		r.row("Not measured: run `export $(make -s test-engine)`", "", "", "", true)
	}
	return has
}

// boxes compares calls through a daemon with the docker command, on the same image and runtime.
func boxes(ctx context.Context, r *report, runtime string) {
	if !r.hasDocker() {
		return
	}
	run := dockerRun(runtime)
	languages := []struct {
		name string
		cell sandbox.Request
		peer []string
	}{
		{"JavaScript", js(hello), nodeHello},
		{"TypeScript", typed("console.log(6*7 /*as number*/)"), nodeHello},
		{"Python", sandbox.Request{Language: sandbox.LanguagePython, Code: "print(6*7)"}, []string{"/opt/plimsoll/env/bin/python3", "-c", "print(6*7)"}},
	}
	env := []string{"SANDBOX_PROVIDER=docker", "SANDBOX_DOCKER_RUNTIME=" + runtime}
	kept := docker(ctx, slices.Concat(run, []string{"--detach", image, "sleep", "3600"})...)
	defer docker(ctx, "kill", kept)

	d := startDaemon(ctx, append(env, "PLIMSOLL_POOL_SIZE=1", inMemory)...)
	session := must(d.a.OpenSession(ctx, client.SessionOptions{}))
	succeed(ctx, session, js(hello))()
	for _, l := range languages {
		fresh := fromPool(runtime, succeed(ctx, d.a.Sandbox, l.cell))
		time.Sleep(refill[runtime])
		peers := medians(7, func() { docker(ctx, slices.Concat(run, []string{image}, l.peer)...) }, func() { docker(ctx, append([]string{"exec", kept}, l.peer...)...) })
		r.ratio("Fresh run from the pool, "+l.name, fresh, "`docker run --rm`", peers[0], 1.0/20)
		r.ratio("Warm cell, store off, "+l.name, medians(500, succeed(ctx, session, l.cell))[0], "`docker exec`", peers[1], 1.0/50)
	}
	newest := docker(ctx, "ps", "--latest", "--quiet", "--filter=label=plimsoll.owner")
	memory, _, _ := strings.Cut(docker(ctx, "stats", "--no-stream", "--format={{.MemUsage}}", newest), " /")
	r.row("Memory of an idle box", memory, "", "", true)
	d.stop()

	d = startDaemon(ctx, append(env, "PLIMSOLL_POOL_SIZE=0")...)
	defer d.stop()
	r.row("Cold start, with no pool", ms(medians(5, succeed(ctx, d.a.Sandbox, js(hello)))[0]), "", "", true)
	const clients, each = 2, 5
	start, done := time.Now(), make(chan struct{})
	for range clients {
		go func() {
			for range each {
				succeed(ctx, d.a.Sandbox, js(hello))()
			}
			done <- struct{}{}
		}()
	}
	for range clients {
		<-done
	}
	r.row("Fresh runs with the pool empty, 2 clients", fmt.Sprintf("%.2g a second", clients*each/time.Since(start).Seconds()), "", "", true)
}

// fromPool is the median time of a call that finds a box ready.
func fromPool(runtime string, call func()) time.Duration {
	var times []time.Duration
	for range 7 {
		time.Sleep(refill[runtime])
		start := time.Now()
		call()
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	return times[len(times)/2]
}

// refill is long enough for the pool to replace a box, and for the machine to be quiet again.
var refill = map[string]time.Duration{"runc": 1200 * time.Millisecond, "runsc": 2500 * time.Millisecond, "kubernetes": 4 * time.Second}
