//go:build linux

package gvisor_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/client"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func newDaemon(t *testing.T, cache *GVisorCache, env ...string) *Daemon {
	return NewDaemon(t, append([]string{"SANDBOX_PROVIDER=gvisor", "PLIMSOLL_POOL_SIZE=0", "PLIMSOLL_CACHE_DIR=" + cache.Dir}, env...)...)
}

func join(t *testing.T, d *Daemon, key string, grants ...string) *client.Session {
	return Must(d.Client().OpenSession(t.Context(), client.SessionOptions{Key: key, Grants: grants}))
}

func TestABoxOutlivesItsDaemon(t *testing.T) {
	cache := NewGVisorCache(t)
	d := newDaemon(t, cache)
	d.Start()
	session := join(t, d, "chat")
	// A refused call leaves a box that the store does not name, as a crash before a commit does.
	_, err := session.RemoveFiles(t.Context(), "absent")
	if err == nil || !cache.Running() {
		t.Fatal("want a refusal from a box, got", err)
	}
	d.Kill()
	d.Start()
	wantNoLeftovers(t, cache)

	python(t, session, makeFrame)
	d.Kill()
	boxes := cache.Work()
	d.Start()
	wantFrame(t, session)
	if !slices.ContainsFunc(cache.Work(), func(name string) bool { return slices.Contains(boxes, name) }) {
		t.Error("the session has another box")
	}

	// A shutdown leaves a checkpoint too, for when the machine restarts.
	python(t, session, "late = 1")
	d.Stop()
	if !cache.KillBoxes() {
		t.Error("the box did not outlive a shutdown")
	}
	d.Start()
	if res := python(t, session, "late"); res.Value != "1" {
		t.Errorf("got %+v", res)
	}

	// After a crash, the next daemon stores the box's state without waiting for a call.
	python(t, session, "later = 2")
	d.Kill()
	d.Env = append(d.Env, "PLIMSOLL_RELEASE_AFTER=8s")
	d.Start()
	wantNoLeftovers(t, cache)
	if res := python(t, session, "later"); res.Value != "2" {
		t.Errorf("got %+v", res)
	}
}

func TestASessionMovesBetweenReplicas(t *testing.T) {
	url := "PLIMSOLL_DATABASE_URL=" + NewPostgres(t).URL
	// Each replica has a cache of its own, as on another machine, and the second has made its own template.
	here, there := NewGVisorCache(t), NewGVisorCache(t)
	Must(0, os.RemoveAll(there.Path("templates")))
	first := newDaemon(t, here, url, "PLIMSOLL_RELEASE_AFTER=2s")
	second := newDaemon(t, there, url)
	first.Start()
	second.Start()
	python(t, join(t, first, "chat"), makeFrame)
	wantNoLeftovers(t, here)
	wantFrame(t, join(t, second, "chat"))

	// Calls that take turns wait for each other's checkpoints.
	for n := range 4 {
		res := python(t, join(t, []*Daemon{first, second}[n%2], "chat"), "n = globals().get('n', -1) + 1; n")
		if res.Value != fmt.Sprint(n) {
			t.Fatalf("call %d gave %s and %+v", n, res.Value, res.State)
		}
	}

	second.Stop()
	first.Stop()
	first.Env = append(first.Env, "PLIMSOLL_MAX_PROCESSES=200")
	first.Start()
	wantOnlyFiles(t, join(t, first, "chat"), "it was made with other settings or programs")
	if len(first.Log("a box's limits have changed")) != 1 {
		t.Error("the log does not say why")
	}
}

func TestWithoutRoot(t *testing.T) {
	const nobody = 65534
	shared := NewGVisorCache(t)
	// The user gets a folder outside root's home, with a copy of runsc. The image is linked, and readable by all.
	home := Must(os.MkdirTemp("", "plimsoll-rootless"))
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	cache := &GVisorCache{Dir: filepath.Join(home, "cache")}
	t.Cleanup(func() { cache.KillBoxes() })
	d := newDaemon(t, cache, "PLIMSOLL_STATE_DIR="+filepath.Join(home, "state"), "PLIMSOLL_RELEASE_AFTER=2s")
	script := `mkdir -p "$1"/gvisor/rootfs && cp -a "$0"/gvisor/runsc "$0"/gvisor/links "$1"/gvisor && cp "$2" "$1"/plimsolld && chown -R 65534 "$1"/.. &&
		image=$(realpath "$0"/gvisor/links/rootfs) && { ln "$image" "$1"/gvisor/rootfs || cp "$image" "$1"/gvisor/rootfs; }`
	Must(exec.CommandContext(t.Context(), "sh", "-euc", script, shared.Dir, cache.Dir, DaemonProgram()).Output())
	d.Program = filepath.Join(home, "as-nobody")
	Must(0, os.WriteFile(d.Program, fmt.Appendf(nil, "#!/bin/sh\ncd /\nexec /usr/bin/setpriv --reuid=%d --regid=%[1]d --clear-groups %s/plimsolld\n", nobody, cache.Dir), 0o700))

	if err := d.TryStart(); err == nil || !strings.Contains(err.Error(), "SANDBOX_GVISOR_ROOTLESS=on") {
		t.Fatal("got", err)
	}
	d.Env = append(d.Env, "SANDBOX_GVISOR_ROOTLESS=on")
	d.Start()
	session := join(t, d, "chat")
	python(t, session, makeFrame)
	wantNoLeftovers(t, cache)
	res := Must(session.Run(t.Context(), Python(exhaustMemory)))
	if res.Outcome != sandbox.OutcomeOutOfMemory || !res.State.RolledBack {
		t.Errorf("got %s and %+v", res.Outcome, res.State)
	}
	res = wantFrame(t, session)
	if facts := strings.Join(res.Evidence.Facts, "\n"); res.Isolation != sandbox.IsolationKernel || !strings.Contains(facts, "the supervisor alone enforces") {
		t.Errorf("got %s with %s", res.Isolation, facts)
	}
	d.Stop()

	d.Env = append(d.Env, "PLIMSOLL_HARDENED=on")
	err := d.TryStart()
	for _, want := range []string{"no cgroup limits a box", "set SANDBOX_GVISOR_IMAGE to " + res.Evidence.Digest} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
