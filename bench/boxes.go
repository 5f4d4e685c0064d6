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

// nodeHello is the command that does the work of the [hello] cell without plimsoll.
var nodeHello = []string{"/opt/plimsoll/env/bin/node", "-e", hello}

// docker runs the docker command and returns its output.
func docker(ctx context.Context, args ...string) string {
	return strings.TrimSpace(string(must(rig.Command(ctx, "docker", args...).Output())))
}

func dockerRunArgs(runtime string) []string {
	return []string{"run", "--rm", "--pull=never", "--network=none", "--runtime=" + runtime, "--entrypoint="}
}

// hasDocker reports whether a Docker engine is set. If none is, it prints a row that says so.
func (r *report) hasDocker() bool {
	has := os.Getenv("DOCKER_HOST") != ""
	if !has {
		r.info("Not measured: run `export $(make -s test-engine)`", "", "")
	}
	return has
}

// boxes compares calls through a daemon with the docker command, on the same image and runtime.
func boxes(ctx context.Context, r *report, runtime string) {
	if !r.hasDocker() {
		return
	}
	run := dockerRunArgs(runtime)
	languages := []struct {
		name string
		cell sandbox.Request
		peer []string
	}{
		{"JavaScript", js(hello), nodeHello},
		{"TypeScript", typeScript("console.log(6*7 /*as number*/)"), nodeHello},
		{"Python", sandbox.Request{Language: sandbox.LanguagePython, Code: "print(6*7)"}, []string{"/opt/plimsoll/env/bin/python3", "-c", "print(6*7)"}},
	}
	env := []string{"SANDBOX_PROVIDER=docker", "SANDBOX_DOCKER_RUNTIME=" + runtime}
	// This container stays up as the target of `docker exec`.
	container := docker(ctx, slices.Concat(run, []string{"--detach", image, "sleep", "3600"})...)
	defer docker(ctx, "kill", container)

	d := startDaemon(ctx, append(env, "PLIMSOLL_POOL_SIZE=1", inMemory)...)
	session := must(d.a.OpenSession(ctx, client.SessionOptions{}))
	runStep(ctx, session, js(hello))()
	for _, l := range languages {
		fresh := medianFromPool(runtime, runStep(ctx, d.a.Sandbox, l.cell))
		time.Sleep(refillTime[runtime])
		peers := medians(7,
			func() { docker(ctx, slices.Concat(run, []string{image}, l.peer)...) },
			func() { docker(ctx, append([]string{"exec", container}, l.peer...)...) },
		)
		r.ratio("Fresh run from the pool, "+l.name, fresh, "`docker run --rm`", peers[0], 1.0/20)
		r.ratio("Warm cell, store off, "+l.name, medians(500, runStep(ctx, session, l.cell))[0], "`docker exec`", peers[1], 1.0/50)
	}
	newest := docker(ctx, "ps", "--latest", "--quiet", "--filter=label=plimsoll.owner")
	memory, _, _ := strings.Cut(docker(ctx, "stats", "--no-stream", "--format={{.MemUsage}}", newest), " /")
	r.info("Memory of an idle box", memory, "")
	d.stop()

	boxesWithoutPool(ctx, r, env)
}

// boxesWithoutPool measures calls that must wait for their box to start.
func boxesWithoutPool(ctx context.Context, r *report, env []string) {
	d := startDaemon(ctx, append(env, "PLIMSOLL_POOL_SIZE=0")...)
	defer d.stop()
	r.info("Cold start, with no pool", formatMillis(medians(5, runStep(ctx, d.a.Sandbox, js(hello)))[0]), "")
	const clients, runsEach = 2, 5
	start := time.Now()
	done := make(chan struct{})
	for range clients {
		go func() {
			for range runsEach {
				runStep(ctx, d.a.Sandbox, js(hello))()
			}
			done <- struct{}{}
		}()
	}
	for range clients {
		<-done
	}
	r.info("Fresh runs with the pool empty, 2 clients", fmt.Sprintf("%.2g a second", clients*runsEach/time.Since(start).Seconds()), "")
}
