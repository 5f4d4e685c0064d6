package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// boxes finds a daemon's containers, and no others, by the owners in a cache folder of its own.
type boxes struct {
	cache  string
	owners map[string]bool
}

func (b *boxes) noteOwners() {
	for _, lock := range Must(filepath.Glob(b.cache + "/owners/*/*")) {
		b.owners[filepath.Base(lock)] = true
	}
}

func (b *boxes) destroy() (count int) {
	docker := func(args ...string) ([]byte, error) {
		return exec.Command("docker", args...).Output() //nolint:noctx // It must also run after the test has ended.
	}
	b.noteOwners()
	for owner := range b.owners {
		for id := range strings.FieldsSeq(string(Must(docker("ps", "--all", "--quiet", "--filter=label=plimsoll.owner="+owner)))) {
			if _, err := docker("rm", "--force", id); err == nil { // The daemon may be removing it too.
				count++
			}
		}
	}
	return count
}

func boxedDaemon(t *testing.T, runtime string) (*Daemon, *boxes) {
	b := &boxes{cache: t.TempDir(), owners: map[string]bool{}}
	host := DockerHost(t)
	t.Cleanup(func() { b.destroy() })
	return NewDaemon(t, "DOCKER_HOST="+host, "SANDBOX_PROVIDER=docker", "SANDBOX_DOCKER_RUNTIME="+runtime,
		"PLIMSOLL_POOL_SIZE=0", "PLIMSOLL_CACHE_DIR="+b.cache), b
}

func onEachRuntime(t *testing.T, test func(*testing.T, *Daemon, *boxes)) {
	for _, runtime := range []string{"runc", "runsc"} {
		t.Run(runtime, func(t *testing.T) {
			d, b := boxedDaemon(t, runtime)
			test(t, d, b)
		})
	}
}

func TestKillsWithBoxes(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, d *Daemon, b *boxes) {
		storm{sessions: 2, kills: 4, started: b.noteOwners}.run(t, d)
	})
}

func TestABoxOutlivesTheDaemonAndFilesOutliveTheBox(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, d *Daemon, b *boxes) {
		d.Start()
		session := open(t, d, "k")
		// Each cell adds to a variable and to a file, and shows both.
		cell := func(want string, fresh bool) {
			t.Helper()
			res := Must(session.Run(t.Context(), JS(`var fs = require('fs'), n = (globalThis.n ?? 0) + 1
				fs.appendFileSync('log', String(n)); n + ' ' + fs.readFileSync('log')`)))
			if res.Value != want || res.State != (sandbox.State{FreshInterpreter: fresh, StateKept: true, FilesPersist: true}) {
				t.Fatalf("got %s with %+v and %+v, want %s, fresh: %v", res.Value, res.State, res.Error, want, fresh)
			}
		}
		destroy := func() {
			t.Helper()
			if b.destroy() == 0 {
				t.Fatal("there was no box to destroy")
			}
		}
		cell("'1 1'", true)
		b.noteOwners()
		d.Kill()
		d.Start()
		cell("'2 12'", false)
		b.noteOwners()
		d.Stop()
		d.Start()
		cell("'3 123'", false)

		destroy()
		cell("'1 1231'", true)
		d.Kill()
		destroy()
		d.Start()
		cell("'1 12311'", true)
		if records := Must(open(t, d, "k").Records(t.Context())); len(records) != 5 {
			t.Errorf("the chain has %d records, want 5", len(records))
		}
	})
}
