//go:build linux

package gvisor_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
)

func TestASleepingSessionWakesFromABackupOnAnEmptyMachine(t *testing.T) {
	key := "PLIMSOLL_ENCRYPTION_KEY_FILE=" + NewKeyFile(t)
	here := NewGVisorCache(t)
	d := newDaemon(t, here, "PLIMSOLL_RELEASE_AFTER=2s")
	d.Start()
	python(t, join(t, d, "asleep"), makeFrame)
	wantNoLeftovers(t, here)
	d.Stop()
	// The checkpoint and its template are encrypted after the fact.
	d.Env = append(d.Env, key, "PLIMSOLL_RELEASE_AFTER=1h")
	d.Start()

	busy := join(t, d, "busy")
	const count = "n = globals().get('n', 0) + 1; open('n', 'w').write(str(n)); n"
	calls := 1
	python(t, busy, count)
	var dir, output string
	var err error
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		dir, output, err = d.BackUp()
	}()
	for waiting := true; waiting; calls++ {
		python(t, busy, count)
		select {
		case <-finished:
			waiting = false
		default:
		}
	}
	if err != nil {
		t.Fatal(output)
	}

	Must(0, os.WriteFile(dir+"/gvisor/rootfs/.DS_Store", nil, 0o600))
	there := NewGVisorCache(t)
	Must(0, os.RemoveAll(there.Path()))
	restored := newDaemon(t, there, key)
	restored.StateDir = dir
	restored.Start()
	wantFrame(t, join(t, restored, "asleep"))
	if res := python(t, join(t, restored, "busy"), "int(open('n').read()) >= 1"); res.Value != "True" {
		t.Errorf("got %+v", res)
	}
	restored.Stop()

	// A daemon on the same machine leaves the original's box alone.
	dir, _, err = d.BackUp()
	beside := newDaemon(t, here, key)
	beside.StateDir = Must(dir, err)
	beside.Start()
	python(t, busy, count)
	Must(0, join(t, beside, "busy").Close(t.Context()))
	if res := python(t, busy, "n"); res.Value != fmt.Sprint(calls+1) {
		t.Errorf("after %d calls, got %+v", calls+1, res)
	}

	d.Env = append(d.Env, "PLIMSOLL_CACHE_DIR="+t.TempDir())
	if _, output, err := d.BackUp(); err == nil || !strings.Contains(output, "only their files") {
		t.Errorf("with the wrong cache folder: %v, %s", err, output)
	}
}
