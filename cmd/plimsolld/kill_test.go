package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func TestKills(t *testing.T) {
	storm{sessions: 12, kills: 100, snapshots: true}.run(t, NewDaemon(t))
}

// upstream counts the POSTs to each path.
type upstream struct {
	total atomic.Int64
	// hold, once set, leaves one POST without an answer, and is cleared when that has arrived.
	hold        atomic.Bool
	traceparent atomic.Value
	mu          sync.Mutex
	seen        map[string]int
}

// newUpstream gives the daemon the grant "api".
func newUpstream(t *testing.T, d *Daemon) *upstream {
	t.Helper()
	u := &upstream{seen: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		u.mu.Lock()
		u.seen[req.URL.Path]++
		u.mu.Unlock()
		u.traceparent.Store(req.Header.Get("Traceparent"))
		u.total.Add(1)
		if _, _ = io.Copy(io.Discard, req.Body); u.hold.Swap(false) {
			<-req.Context().Done()
		}
		time.Sleep(2 * time.Millisecond) // A kill can then fall between the effect and its answer.
		w.WriteHeader(http.StatusNoContent)
	}))
	t.Cleanup(server.Close)
	grants := filepath.Join(t.TempDir(), "grants.yaml")
	Must(0, os.WriteFile(grants, fmt.Appendf(nil, `grants:
  api:
    base_url: %s
    callers: [default]
    allow_in_sessions: true
    credential: { env: API_TOKEN }
    routes: [{ method: POST, path: "/events/{id}" }, { method: POST, path: "/approved/{id}", approval: true }]
`, server.URL), 0o600))
	d.Env = append(d.Env, "PLIMSOLL_GRANTS_FILE="+grants, "API_TOKEN=a-token-for-the-upstream")
	return u
}

// countingCell counts in a variable and in a file. Its POSTs have paths that no other cell uses.
const countingCell = `
globalThis.inMemory = (globalThis.inMemory ?? 0) + 1
var fs = require('fs'), onDisk = (fs.existsSync('n') ? Number(fs.readFileSync('n', 'utf8')) : 0) + 1
fs.writeFileSync('n', String(onDisk))
for (let i = 0; i < %d; i++) await host.post('/events/%s-' + i, {})
inMemory + ' ' + onDisk`

// A counter is one session, and what its answers say that it must hold.
type counter struct {
	key              string
	session          *client.Session
	snapshots        bool
	inMemory, onDisk int
	answers          []sandbox.Result
	// thaws is set if a daemon may wake to find that the database has ended its transaction.
	thaws bool
	// pauses counts the pauses that were answered, and lostResumes the resumes that a kill cut off.
	pauses, lostResumes int
}

// pausingLines wait for a tool, and then for the approval of a POST.
const pausingLines = `
if (await tools.echo('%[1]s') !== '%[1]s') throw new Error("another call's answer")
await host.post('/approved/%[1]s', {})`

func (c *counter) run(t *testing.T, req sandbox.Request) (sandbox.Result, error) {
	res, err := c.session.Run(t.Context(), req)
	if reason, _ := sandbox.NotDispatchedReason(err); c.thaws && reason == sandbox.ReasonEnvironment {
		return c.run(t, req) // Had it run, the counters would show that.
	}
	if err == nil {
		c.answers = append(c.answers, res)
	}
	return res, err
}

// resume answers a cell's pauses until it ends. The counters have been raised by then, and must not be again.
func (c *counter) resume(t *testing.T, res sandbox.Result) (err error) {
	for res.Outcome == sandbox.OutcomePaused {
		call := res.Pending[0]
		answer := sandbox.Answer{ID: call.ID, Output: call.Input, Approved: call.Approval != nil}
		c.pauses++
		res, err = c.run(t, sandbox.Request{Resume: &sandbox.Resume{Answers: []sandbox.Answer{answer}, Sequence: res.Record.Sequence}})
		if err != nil {
			return err
		}
	}
	switch {
	case res.Outcome == sandbox.OutcomeLost && res.State.StateKept == c.snapshots:
		c.lostResumes++
		if !c.snapshots {
			c.inMemory = 0
		}
	case c.thaws && res.Outcome == sandbox.OutcomeError && len(res.Calls) == 1 && !res.Calls[0].Sent:
		// The POST could not be journalled.
	case res.Value != fmt.Sprintf("'%d %d'", c.inMemory, c.onDisk) || len(res.Calls) != 1 || res.State.FreshInterpreter:
		return fmt.Errorf("a resume gave %s, %s, %+v, %+v and %d POSTs", res.Outcome, res.Value, res.Error, res.State, len(res.Calls))
	}
	return nil
}

func (c *counter) step(t *testing.T, posts int) error {
	name := fmt.Sprint(c.key, "-", len(c.answers))
	req := JS(fmt.Sprintf(countingCell, posts, name))
	// The hash makes a choice that is random, and the same in every run.
	if sha256.Sum256([]byte(name))[0]%3 == 0 {
		req.Code = strings.Replace(req.Code, "\ninMemory + ", fmt.Sprintf(pausingLines, name)+"\ninMemory + ", 1)
		req.Pausable = &sandbox.Pausable{Tools: []string{"echo"}}
	}
	req.Grants = []string{"api"}
	res, err := c.run(t, req)
	if err != nil {
		return err
	}
	if res.Outcome == sandbox.OutcomeLost {
		if res.State.StateKept != c.snapshots || res.State.RolledBack != c.snapshots || !res.State.FilesPersist {
			return fmt.Errorf("a lost call has %+v", res.State)
		}
		if !res.State.StateKept {
			c.inMemory = 0
		}
		return nil
	}
	if fresh := res.State.FreshInterpreter; fresh && !c.snapshots {
		c.inMemory = 0 // A kill may end a box, if the next answer says so.
	} else if fresh != (c.inMemory == 0) {
		return fmt.Errorf("%+v with the variable at %d", res.State, c.inMemory)
	}
	c.inMemory++
	c.onDisk++
	if res.Outcome == sandbox.OutcomePaused {
		return c.resume(t, res)
	}
	if c.thaws && res.Outcome == sandbox.OutcomeError && len(res.Calls) > 0 && !res.Calls[len(res.Calls)-1].Sent {
		return nil // A POST could not be journalled.
	}
	if want := fmt.Sprintf("'%d %d'", c.inMemory, c.onDisk); res.Value != want || len(res.Calls) != posts {
		return fmt.Errorf("got %s, %s, %+v and %d POSTs, want %s and %d", res.Outcome, res.Value, res.Error, len(res.Calls), want, posts)
	}
	return nil
}

// A storm kills a daemon again and again while its sessions run cells back to back, and two others
// work on large files.
type storm struct {
	sessions, kills int
	// snapshots is whether variables outlast a lost call.
	snapshots bool
	// started, if set, follows each start.
	started func()
}

func (s storm) run(t *testing.T, d *Daemon) {
	api := newUpstream(t, d)
	d.Env = append(d.Env, "PLIMSOLL_QUEUE_WAIT=2m")
	var startUp time.Duration
	start := func() {
		began := time.Now()
		d.Start()
		if startUp = time.Since(began); s.started != nil {
			s.started()
		}
	}
	start()
	counters := make([]*counter, s.sessions)
	for i := range counters {
		key := fmt.Sprint("s", i)
		counters[i] = &counter{key: key, session: open(t, d, key, "api"), snapshots: s.snapshots}
		Must(0, counters[i].step(t, 1))
	}

	var workers sync.WaitGroup
	var calm atomic.Bool
	t.Cleanup(workers.Wait)
	for i, c := range counters {
		workers.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(i)))
			// The last cell starts after the last kill, and so checks the counters that it left.
			for last := false; !last; {
				last = calm.Load()
				if err := c.step(t, random.IntN(3)); err != nil {
					t.Errorf("%s, after %d answers: %v", c.key, len(c.answers), err)
					return
				}
			}
		})
	}
	filers := []*filer{newFiler(t, d.Client(), 1), newFiler(t, d.Client(), 2)}
	for _, f := range filers {
		workers.Go(func() {
			for !calm.Load() || min(f.done["upload"], f.done["change"], f.done["removal"]) == 0 {
				if err := f.step(t); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	random := rand.New(rand.NewPCG(2, 0))
	for kill := 0; kill < s.kills && !t.Failed(); kill++ {
		switch before := api.total.Load(); {
		case kill == 0: // A short storm must not depend on luck to cut off a POST.
			api.hold.Store(true)
			Eventually(t, "a POST is held", func() bool { return !api.hold.Load() || t.Failed() })
		case kill%4 != 3: // The others do not wait, and so meet the settling of lost calls.
			Eventually(t, "a cell has made a POST", func() bool { return api.total.Load() > before || t.Failed() })
		}
		time.Sleep(time.Duration(random.Int64N(int64(50 * time.Millisecond))))
		if d.Kill(); s.snapshots && kill%10 == 9 {
			d.KillWhileStarting(time.Duration(random.Float64() * float64(startUp)))
		}
		start()
	}
	calm.Store(true)
	if workers.Wait(); !t.Failed() {
		s.audit(t, d, api, counters)
		auditFilers(t, d, filers)
	}
}

// audit compares what is stored with what was acknowledged, and with what the upstream saw.
func (s storm) audit(t *testing.T, d *Daemon, api *upstream, counters []*counter) {
	var answers, lost, lostPosts, pauses, lostResumes int
	recorded := map[string]sandbox.Outcome{}
	api.mu.Lock()
	defer api.mu.Unlock()
	for _, c := range counters {
		records := Must(open(t, d, c.key, "api").Records(t.Context()))
		if len(records) != len(c.answers) {
			t.Fatalf("%s has %d records for %d answers", c.key, len(records), len(c.answers))
		}
		pauses += c.pauses
		lostResumes += c.lostResumes
		for i, res := range c.answers {
			if records[i].SHA256 != res.Record.SHA256 {
				t.Errorf("%s: record %d is not the one that was acknowledged", c.key, i+1)
			}
			if answers++; res.Outcome == sandbox.OutcomeLost {
				lost++
			}
			for _, call := range res.Calls {
				if strings.Contains(call.Problem, "waits for approval") {
					continue
				}
				recorded[call.Path] = res.Outcome
				if seen := api.seen[call.Path] > 0; seen && !call.Sent || !seen && res.Outcome == sandbox.OutcomeOK {
					t.Errorf("the upstream saw %+v %d times", call, api.seen[call.Path])
				}
			}
		}
	}
	for path, times := range api.seen {
		outcome, found := recorded[path]
		if times != 1 || !found {
			t.Errorf("%s was posted %d times; in a record: %v", path, times, found)
		}
		if outcome == sandbox.OutcomeLost {
			lostPosts++
		}
	}
	t.Logf("%d answers, %d of them lost; %d POSTs, %d of them by lost calls", answers, lost, len(api.seen), lostPosts)
	t.Logf("%d pauses, and %d resumes that were lost", pauses, lostResumes)
	if pauses == 0 || s.kills >= 50 && lostResumes == 0 {
		t.Error("too few kills met a pause for this to prove anything")
	}
	if min(lost, lostPosts) <= s.kills/10 {
		t.Error("too few kills cut off a call that had made a POST for this to prove anything")
	}
}
