package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
)

// replicas share one database, the grant "api", and a client.
func replicas(t *testing.T, first *Daemon) ([]*Daemon, *upstream, *client.Client) {
	first.Env = append(first.Env, "PLIMSOLL_DATABASE_URL="+NewPostgres(t).URL, "PLIMSOLL_LEASE=2s", "PLIMSOLL_QUEUE_WAIT=2m")
	api, front := newUpstream(t, first), &Balancer{Next: http.DefaultTransport}
	all := []*Daemon{first, NewDaemon(t, first.Env...)}
	for _, d := range all {
		d.Start()
		front.Hosts = append(front.Hosts, strings.TrimPrefix(d.URL, "http://"))
	}
	return all, api, Must(client.New(client.Config{URL: first.URL, Token: DaemonToken, Transport: front, Reconnect: 2 * time.Minute}))
}

func TestAReplicaIsKilledOrFrozenInMidCall(t *testing.T) {
	t.Run("wasm", func(t *testing.T) { storm{sessions: 8, kills: 8, snapshots: true}.runOnReplicas(t, NewDaemon(t)) })
	t.Run("boxes", func(t *testing.T) {
		d, b := boxedDaemon(t, "runc")
		storm{sessions: 2, kills: 4, started: b.noteOwners}.runOnReplicas(t, d)
	})
}

// runOnReplicas freezes a replica in place of every other kill.
func (s storm) runOnReplicas(t *testing.T, first *Daemon) {
	all, api, c := replicas(t, first)
	counters := make([]*counter, s.sessions)
	var workers sync.WaitGroup
	var calm atomic.Bool
	t.Cleanup(workers.Wait)
	for i := range counters {
		key := fmt.Sprint("s", i)
		counters[i] = &counter{key: key, snapshots: s.snapshots, thaws: true, session: Must(c.OpenSession(t.Context(), client.SessionOptions{Key: key, Grants: []string{"api"}}))}
		workers.Go(func() {
			for last := false; !last; {
				last = calm.Load()
				if err := counters[i].step(t, 2); err != nil && !errors.Is(err, t.Context().Err()) {
					t.Errorf("%s: %v", key, err)
					return
				}
			}
		})
	}
	random := rand.New(rand.NewPCG(3, 0))
	for fault := 0; fault < s.kills && !t.Failed(); fault++ {
		before := api.total.Load()
		Eventually(t, "the cells are busy", func() bool { return api.total.Load() > before+int64(6*s.sessions) || t.Failed() })
		if s.started != nil {
			s.started()
		}
		if d := all[random.IntN(2)]; fault == 0 { // So that one surely falls in mid-call, this one takes both.
			api.hold.Store(true)
			Eventually(t, "a POST is held", func() bool { return !api.hold.Load() || t.Failed() })
			for _, d := range all {
				d.Kill()
				d.Start()
			}
		} else if fault%2 == 0 {
			d.Kill()
			d.Start()
		} else {
			Must(0, syscall.Kill(d.PID(), syscall.SIGSTOP))
			time.Sleep(2500 * time.Millisecond) // Past the lease.
			Must(0, syscall.Kill(d.PID(), syscall.SIGCONT))
		}
	}
	calm.Store(true)
	if workers.Wait(); !t.Failed() {
		s.audit(t, all[0], api, counters)
	}
}

func TestAFrozenHolderIsFenced(t *testing.T) {
	all, api, _ := replicas(t, NewDaemon(t))
	stale, other := open(t, all[0], "k", "api"), open(t, all[1], "k", "api")
	req := JS("var n = 1; await host.post('/events/before', {}); await new Promise((done) => setTimeout(done, 1500)); await host.post('/events/after', {})")
	req.Grants = []string{"api"}
	answer := make(chan string)
	go func() {
		res, err := stale.Run(t.Context(), req)
		answer <- fmt.Sprint(res.Outcome, len(res.Calls), res.Record.Sequence, err)
	}()
	Eventually(t, "it has made its first POST", func() bool { return api.total.Load() > 0 })
	Must(0, syscall.Kill(all[0].PID(), syscall.SIGSTOP))
	seen := Value(t, other, "typeof n")
	Must(0, syscall.Kill(all[0].PID(), syscall.SIGCONT))
	if got := <-answer; got != "lost 1 1 <nil>" || seen != "'undefined'" || api.total.Load() != 1 || Value(t, stale, "typeof n") != seen {
		t.Errorf("got %s and %s, after %d POSTs", got, seen, api.total.Load())
	}
}

func TestABoxMovesBetweenReplicas(t *testing.T) {
	d, b := boxedDaemon(t, "runsc")
	d.Env = append(d.Env, "PLIMSOLL_MAX_BOXES=1")
	all, _, _ := replicas(t, d)
	b.noteOwners()
	pair := []*client.Session{open(t, all[0], "k"), open(t, all[1], "k")}
	for i := range 6 {
		got := Value(t, pair[i%2], "globalThis.n = (globalThis.n ?? 0) + 1; require('fs').writeFileSync('n', String(n)); n")
		if file := Must(pair[1-i%2].ReadFile(t.Context(), "n")); got != fmt.Sprint(i+1) || string(file) != got {
			t.Fatalf("cell %d gave %s, and the file has %s", i+1, got, file)
		}
	}
	Eventually(t, "the replica that lost the box has room for another", func() bool {
		_, err := all[0].Client().Sandbox.Run(t.Context(), JS("1"))
		return err == nil
	})
	Must(0, pair[0].Close(t.Context()))
	all[0].Stop() // It has then removed its own boxes.
	if b.destroy() > 0 {
		t.Error("closing the session on one replica left its box on the other")
	}
}
