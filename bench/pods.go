package main

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/bench/internal/rig"
	"github.com/plimsoll-sandbox/plimsoll/client"
)

var onKubernetes = []string{"SANDBOX_PROVIDER=kubernetes", "SANDBOX_KUBERNETES_IMAGE=" + image + ":latest"}

// hasCluster reports whether a test cluster is set. If none is, it prints a row that says so.
func (r *report) hasCluster() bool {
	has := os.Getenv("TEST_CLUSTER") != ""
	if !has {
		r.info("Not measured on Kubernetes: run `export $(make -s test-cluster)`", "", "")
	}
	return has
}

// pods compares calls through a daemon with `kubectl exec`. Both reach a pod through the API server.
func pods(ctx context.Context, r *report) {
	if !r.hasCluster() {
		return
	}
	kubectl := func(args ...string) string {
		return string(must(rig.Command(ctx, "kubectl", args...).Output()))
	}
	d := startDaemon(ctx, append(onKubernetes, "PLIMSOLL_POOL_SIZE=1")...)
	session := must(d.a.OpenSession(ctx, client.SessionOptions{}))
	runStep(ctx, session, js(hello))()
	fresh := medianFromPool("kubernetes", runStep(ctx, d.a.Sandbox, js(hello)))
	time.Sleep(refillTime["kubernetes"])
	warm := medians(500, runStep(ctx, session, js(hello)))[0]
	pod := strings.Fields(kubectl("get", "pods", "--output=name", "--selector=plimsoll/box", "--field-selector=status.phase=Running"))[0]
	exec := medians(7, func() { kubectl(append([]string{"exec", pod, "--"}, nodeHello...)...) })[0]
	r.ratio("Fresh run from the pool", fresh, "`kubectl exec`", exec, 0.1)
	r.ratio("Warm cell, stored", warm, "`kubectl exec`", exec, 0.1)
	d.stop()

	d = startDaemon(ctx, append(onKubernetes, "PLIMSOLL_POOL_SIZE=0")...)
	defer d.stop()
	r.info("Cold start, with no pool", formatMillis(medians(5, runStep(ctx, d.a.Sandbox, js(hello)))[0]), "")
}
