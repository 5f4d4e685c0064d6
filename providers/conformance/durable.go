package conformance

import (
	"sync"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
	"github.com/plimsoll-sandbox/plimsoll/sessions/sqlite"
)

// RunDurable runs the suite's sessions twice more: put to sleep between every two calls, and
// then with the provider, the store and the manager all closed and opened again. It closes
// the providers that start returns. What has no two calls in a session is left to [Run].
func RunDurable(t *testing.T, start func() *sandbox.Provider) {
	t.Helper()
	t.Run("sleep", func(t *testing.T) {
		d := newDaemon(t, start)
		d.shareSessions(t)
		d.between = func(c *conversation) { must(0, c.session.(*sessions.Session).Sleep(c.Context())) }
		for _, c := range chooseChecks(t, d.desc, 2) {
			t.Run(c.name, func(t *testing.T) { c.run(&subject{T: t, stage: &d.stage}) })
		}
	})
	t.Run("restart", func(t *testing.T) { newDaemon(t, start).runInRounds(t) })
}

// daemon is all that a restart replaces.
type daemon struct {
	stage
	start    func() *sandbox.Provider
	dir      string
	store    sessions.Store
	provider *sandbox.Provider
	manager  *sessions.Manager
}

func newDaemon(t *testing.T, start func() *sandbox.Provider) *daemon {
	d := &daemon{start: start, dir: t.TempDir()}
	d.open()
	t.Cleanup(d.close)
	return d
}

func (d *daemon) open() {
	d.provider, d.store = d.start(), must(sqlite.Open(d.dir))
	d.manager = must(sessions.NewManager(d.provider, sessions.Config{Store: d.store}))
	between := d.between
	d.stage = *local(d.provider, d.manager)
	d.between = between
}

func (d *daemon) close() { _, _, _ = d.manager.Close(), d.store.Close(), d.provider.Close() }

// runInRounds shares each restart among the checks, since starting a provider can take seconds.
// They run one at a time, each until it needs a restart, which comes once all of them do.
func (d *daemon) runInRounds(t *testing.T) {
	const atOnce = 16
	var baton sync.Mutex
	restarted := sync.NewCond(&baton)
	var active, waiting, round int
	restartIfDue := func() {
		if waiting > 0 && waiting == active {
			d.close()
			d.open()
			waiting, round = 0, round+1
			restarted.Broadcast()
		}
	}
	d.between = func(*conversation) {
		mine := round
		waiting++
		for restartIfDue(); round == mine; {
			restarted.Wait()
		}
	}
	checks, next := chooseChecks(t, d.desc, 2), 0
	var workers sync.WaitGroup
	active = atOnce
	for range atOnce {
		workers.Go(func() {
			baton.Lock()
			defer baton.Unlock()
			for next < len(checks) {
				c := checks[next]
				next++
				t.Run(c.name, func(t *testing.T) { c.run(&subject{T: t, stage: &d.stage}) })
			}
			active--
			restartIfDue()
		})
	}
	workers.Wait()
}
