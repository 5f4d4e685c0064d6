package conformance

import (
	"sync"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
	"github.com/plimsoll-sandbox/plimsoll/sessions/sqlite"
)

// RunDurable runs the checks that use sessions twice more. The first time, each session is put to sleep
// between its calls. The second time, the provider, the store and the manager are all closed and opened
// again between calls. RunDurable calls start whenever it needs a new provider, and closes each one itself.
// Cell cases with a single cell are left to [Run].
func RunDurable(t *testing.T, start func() *sandbox.Provider) {
	t.Helper()
	t.Run("sleep", func(t *testing.T) {
		d := newRestartable(t, start)
		d.runAsleep(t)
	})
	t.Run("restart", func(t *testing.T) { newRestartable(t, start).runInRounds(t) })
}

// RunAsleep is the first half of [RunDurable], on a provider that is running. It does not close the provider.
func RunAsleep(t *testing.T, provider *sandbox.Provider) {
	t.Helper()
	store := must(sqlite.Open(t.TempDir()))
	t.Cleanup(func() { _ = store.Close() })
	manager := must(sessions.NewManager(provider, sessions.Config{Store: store}))
	t.Cleanup(func() { _ = manager.Close() })
	embedded(provider, manager).runAsleep(t)
}

func (s *environment) runAsleep(t *testing.T) {
	s.shareSessions(t)
	s.betweenCalls = func(c *verifiedSession) { must(0, c.session.(*sessions.Session).Sleep(c.Context())) }
	for _, c := range chooseSessionChecks(t, s.desc, 2) {
		t.Run(c.name, func(t *testing.T) { c.run(&subject{T: t, environment: s}) })
	}
}

// A restartable is an environment whose provider, store and manager can be closed and opened again, as in a
// restart of the daemon. Only the store's folder survives.
type restartable struct {
	environment
	start    func() *sandbox.Provider
	dir      string
	store    sessions.Store
	provider *sandbox.Provider
	manager  *sessions.Manager
}

func newRestartable(t *testing.T, start func() *sandbox.Provider) *restartable {
	d := &restartable{start: start, dir: t.TempDir()}
	d.open()
	t.Cleanup(d.close)
	return d
}

func (d *restartable) open() {
	d.provider = d.start()
	d.store = must(sqlite.Open(d.dir))
	d.manager = must(sessions.NewManager(d.provider, sessions.Config{Store: d.store}))
	betweenCalls := d.betweenCalls
	d.environment = *embedded(d.provider, d.manager)
	d.betweenCalls = betweenCalls
}

func (d *restartable) close() {
	_ = d.manager.Close()
	_ = d.store.Close()
	_ = d.provider.Close()
}

// runInRounds shares each restart among several checks, since starting a provider can take seconds. The
// checks run one at a time, each until it needs a restart. When all of them are waiting, the restart
// happens and the next round begins.
func (d *restartable) runInRounds(t *testing.T) {
	const atOnce = 16
	// A worker holds mu all the time that its check runs, and releases it only to wait for a restart. No check
	// can therefore be in the middle of a call when the restart happens.
	var mu sync.Mutex
	restarted := sync.NewCond(&mu)
	// active counts the workers that have not finished, and waiting those that need a restart.
	var active, waiting, round int
	restartIfDue := func() {
		if waiting > 0 && waiting == active {
			d.close()
			d.open()
			waiting = 0
			round++
			restarted.Broadcast()
		}
	}
	d.betweenCalls = func(*verifiedSession) {
		myRound := round
		waiting++
		restartIfDue()
		for round == myRound {
			restarted.Wait()
		}
	}
	checks := chooseSessionChecks(t, d.desc, 2)
	next := 0
	var workers sync.WaitGroup
	active = atOnce
	for range atOnce {
		workers.Go(func() {
			mu.Lock()
			defer mu.Unlock()
			for next < len(checks) {
				c := checks[next]
				next++
				t.Run(c.name, func(t *testing.T) { c.run(&subject{T: t, environment: &d.environment}) })
			}
			active--
			restartIfDue()
		})
	}
	workers.Wait()
}
