//go:build linux

package gvisor_test

import (
	crand "crypto/rand"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// countingCell counts in a data frame and in a file. Its POST has a path that no other cell uses.
const countingCell = `
import os, time, pandas as pd
frame = globals().get('frame', pd.DataFrame({'n': [0] * 1000})) + 1
on_disk = int(open('n').read()) + 1 if os.path.exists('n') else 1
with open('n', 'w') as file: file.write(str(on_disk))
host.post('/events/%s', {})
time.sleep(0.1)
int(frame.n.min()), int(frame.n.max()), on_disk`

// A counter is one session, and what its answers say that it must hold.
type counter struct {
	session          *client.Session
	everyCall        bool
	inMemory, onDisk int
	// promised is set while the last answer was a rollback, which says that the variables are stored.
	promised bool
	// recorded has the path of each POST that a result lists.
	recorded               map[string]bool
	lost, rolledBack, gone int
}

func (c *counter) step(t *testing.T) error {
	req := Python(fmt.Sprintf(countingCell, crand.Text()))
	req.Grants = []string{"api"}
	res, err := c.session.Run(t.Context(), req)
	if reason, _ := sandbox.NotDispatchedReason(err); reason == sandbox.ReasonEnvironment {
		return nil // Had it run, the counts would show that.
	}
	if err != nil {
		return err
	}
	for _, call := range res.Calls {
		c.recorded[call.Path] = true
	}
	mustKeep := c.inMemory > 0 && (c.everyCall || c.promised)
	kept := res.State.StateKept && !res.State.FreshInterpreter
	if (mustKeep && !kept) || !res.State.FilesPersist {
		return fmt.Errorf("%s with %+v, %+v and %q", res.Outcome, res.State, res.Error, res.Stderr)
	}
	if !kept && c.inMemory > 0 {
		c.inMemory = 0
		c.gone++
	}
	c.promised = res.State.RolledBack
	if c.promised {
		c.rolledBack++
	}
	if res.Outcome == sandbox.OutcomeLost {
		c.lost++
		return nil
	}
	c.inMemory++
	c.onDisk++
	if want := fmt.Sprintf("(%d, %[1]d, %d)", c.inMemory, c.onDisk); res.Value != want {
		return fmt.Errorf("got %s, %s and %+v, want %s", res.Outcome, res.Value, res.Error, want)
	}
	return nil
}

// countPosts gives the daemon the grant "api". The function that it returns gives the count of POSTs to each path.
func countPosts(t *testing.T, d *Daemon) func() map[string]int {
	var mu sync.Mutex
	seen := map[string]int{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		seen[req.URL.Path]++
	}))
	t.Cleanup(server.Close)
	grants := filepath.Join(t.TempDir(), "grants.yaml")
	Must(0, os.WriteFile(grants, fmt.Appendf(nil, `grants:
  api: { base_url: "%s", callers: [default], allow_in_sessions: true, routes: [{ method: POST, path: "/events/{id}" }] }
`, server.URL), 0o600))
	d.Env = append(d.Env, "PLIMSOLL_GRANTS_FILE="+grants)
	return func() map[string]int {
		mu.Lock()
		defer mu.Unlock()
		return maps.Clone(seen)
	}
}

// checkpointing reports whether runsc is writing an image, or the daemon is storing one. A folder that is being
// restored from also has an image, but then some box has yet to be kept.
func checkpointing(cache *GVisorCache) bool {
	count := func(name string) int { return len(Must(filepath.Glob(cache.Path("work", "*", name)))) }
	return count("pages.img") > 0 && count("kept") == count("input") && count("kept") > 0
}

var killsInEachMode = flag.Int("kills", 50, "how often TestKills kills in each of its two modes")

func TestKills(t *testing.T) {
	for _, mode := range []string{"background", "every-call"} {
		t.Run(mode, func(t *testing.T) { storm(t, mode, *killsInEachMode) })
	}
}

// storm kills the daemon, the boxes or both, at the moment of a cell, of a checkpoint, or at any.
func storm(t *testing.T, mode string, kills int) {
	cache := NewGVisorCache(t)
	d := newDaemon(t, cache, "PLIMSOLL_CHECKPOINT="+mode, "PLIMSOLL_QUEUE_WAIT=2m")
	posts := countPosts(t, d)
	d.Start()
	c := &counter{session: join(t, d, "chat", "api"), everyCall: mode == "every-call", recorded: map[string]bool{}}

	var calm, pause atomic.Bool
	var worker sync.WaitGroup
	defer worker.Wait()
	defer calm.Store(true)
	worker.Go(func() {
		// The last cell starts after the last kill, and so checks what that left.
		for last := false; !last; {
			last = calm.Load()
			if err := c.step(t); err != nil {
				t.Error(err)
				return
			}
			// A checkpoint in the background comes only in a pause.
			for pause.Load() && !calm.Load() && !c.everyCall && c.inMemory > 0 && cache.Running() && !c.promised {
				time.Sleep(10 * time.Millisecond)
			}
		}
	})

	random := rand.New(rand.NewPCG(19, 0))
	inCheckpoints := 0
	for kill := 0; kill < kills && !t.Failed(); kill++ {
		before := len(posts())
		Eventually(t, "a cell has run", func() bool { return len(posts()) > before || t.Failed() })
		longest := 400 * time.Millisecond
		if moment := random.IntN(3); moment > 0 {
			pause.Store(true)
			Eventually(t, "a checkpoint has begun", func() bool { return checkpointing(cache) || t.Failed() })
			if moment == 2 {
				// The next cell then has a checkpoint to be rolled back to.
				Eventually(t, "it has ended", func() bool { return !checkpointing(cache) })
				pause.Store(false)
			}
			longest = 150 * time.Millisecond
		}
		time.Sleep(time.Duration(random.Int64N(int64(longest))))
		if checkpointing(cache) {
			inCheckpoints++
		}
		victims := []string{"daemon", "box", "both"}[kill%3]
		if victims != "box" {
			d.Kill()
		}
		if victims != "daemon" {
			cache.KillBoxes()
		}
		pause.Store(false)
		if victims != "box" {
			d.Start()
		}
	}
	calm.Store(true)
	worker.Wait()

	for path, times := range posts() {
		if times != 1 || !c.recorded[path] {
			t.Errorf("%s was posted %d times; in a result: %t", path, times, c.recorded[path])
		}
	}
	t.Logf("%d kills, %d in a checkpoint; %d cells ran, %d were lost, %d rolled back; the variables were reported gone %d times",
		kills, inCheckpoints, c.onDisk, c.lost, c.rolledBack, c.gone)
	if inCheckpoints < 3 || c.lost < 3 || c.rolledBack == 0 {
		t.Error("too few kills fell in a checkpoint or a cell for this to prove anything")
	}
	Must(0, c.session.Close(t.Context()))
	d.Stop()
	wantNoLeftovers(t, cache)
}
