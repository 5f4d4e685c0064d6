//go:build unix

package postgres_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/internal/run"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/storetest"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
	"github.com/plimsoll-sandbox/plimsoll/sessions/postgres"
)

func open(t *testing.T, url string) store.Store { return openWithKey(t, url, "") }

func openWithKey(t *testing.T, url, keyFile string) store.Store {
	s := Must(postgres.Open(t.Context(), postgres.Config{URL: url, Lease: 4 * time.Second, KeyFile: keyFile}))
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestStore(t *testing.T) {
	server := NewPostgres(t)
	testStore(t, server, server.URL)
}

func testStore(t *testing.T, server *Postgres, url string) { testStoreWithKey(t, server, url, "") }

func testStoreWithKey(t *testing.T, server *Postgres, url, keyFile string) {
	db := Must(sql.Open("pgx", server.URL))
	defer db.Close()
	storetest.Run(t, func(t *testing.T) store.Store {
		schema := "s" + strings.ToLower(rand.Text())
		Must(db.ExecContext(t.Context(), "CREATE SCHEMA "+schema))
		return openWithKey(t, url+" search_path="+schema, keyFile)
	})
}

func TestEncryptedStore(t *testing.T) {
	server := NewPostgres(t)
	testStoreWithKey(t, server, server.URL, NewKeyFile(t))
}

func TestABadURLIsNotQuoted(t *testing.T) {
	if _, err := postgres.Open(t.Context(), postgres.Config{URL: "postgres://u:hunter2%@127.0.0.1:bad/"}); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Error("got", err)
	}
}

func TestReplicas(t *testing.T) {
	server := NewPostgres(t)
	testReplicas(t, server, server.URL)
}

func testReplicas(t *testing.T, server *Postgres, url string) {
	ctx := t.Context()
	var managers [2]*sessions.Manager
	var starting sync.WaitGroup
	for i := range managers { // Together, as replicas do start.
		starting.Go(func() {
			managers[i] = Manager(t, Wasm(t, wasm.Config{}), sessions.Config{Store: open(t, url), MaxPerUser: 3})
		})
	}
	starting.Wait()
	both := func(key string) (pair [2]*sessions.Session) {
		for i, m := range managers {
			session, _, err := m.Open(ctx, sessions.Options{Key: key})
			pair[i] = Must(session, err)
		}
		return pair
	}
	start := func(session *sessions.Session, id string) (result func() sandbox.Result) {
		req, started, done := JS("var kept = 1; console.log(); await new Promise((done) => setTimeout(done, 25000))"), make(chan struct{}), make(chan sandbox.Result)
		req.ID, req.OnOutput = id, func(sandbox.Chunk) { close(started) }
		go func() { done <- Must(session.Run(context.WithoutCancel(ctx), req)) }()
		<-started
		return func() sandbox.Result { return <-done }
	}

	t.Run("take turns, and run a request ID once", func(t *testing.T) {
		pair := both("turns")
		var all sync.WaitGroup
		for i := range 40 {
			all.Go(func() {
				req := JS("globalThis.n = (globalThis.n ?? 0) + 1; require('fs').writeFileSync('n', String(n))")
				req.ID = strings.Repeat("r", 1+i/2)
				Must(pair[i%2].Run(ctx, req))
			})
		}
		all.Wait()
		for _, session := range pair {
			if got := string(Must(session.ReadFile(ctx, "n"))); got != "20" || len(Must(session.ListFiles(ctx))) != 1 || Value(t, session, "n") != "20" {
				t.Error("got", got)
			}
		}
	})
	t.Run("interrupt each other's calls", func(t *testing.T) {
		pair := both("interrupt")
		result := start(pair[0], "long")
		if !pair[1].Interrupt(ctx, "long") || result().Outcome != sandbox.OutcomeInterrupted || Value(t, pair[1], "kept") != "1" {
			t.Error("the call was not interrupted with its state kept")
		}
		result = start(pair[0], "closed")
		Must(0, pair[1].Close(ctx))
		if res := result(); res.Outcome != sandbox.OutcomeInterrupted || res.State.StateKept {
			t.Errorf("got %+v", res)
		}
	})
	t.Run("list each other's running call", func(t *testing.T) {
		pair := both("unfinished")
		result := start(pair[0], "long")
		listed := Must(pair[1].Unfinished(ctx))
		if len(listed) != 1 || listed[0].RequestID != "long" || !listed[0].Running || !strings.HasPrefix(listed[0].Code, "var kept") {
			t.Errorf("got %+v", listed)
		}
		pair[1].Interrupt(ctx, "long")
		result()
		if listed := Must(pair[1].Unfinished(ctx)); len(listed) != 0 {
			t.Errorf("after its end, got %+v", listed)
		}
	})
	t.Run("share quotas", func(t *testing.T) {
		var all sync.WaitGroup
		for i := range 12 {
			all.Go(func() {
				if _, _, err := managers[i%2].Open(ctx, sessions.Options{User: "u"}); err != nil {
					Refused(t, err, sandbox.ReasonCapacity, "limit of 3")
				}
			})
		}
		all.Wait()
		if got := len(Must(managers[0].List(ctx, "", sessions.Filter{User: "u"}))); got != 3 {
			t.Error("got", got)
		}
	})
	t.Run("refuse in an outage, and recover", func(t *testing.T) {
		pair := both("outage")
		Value(t, pair[0], "var n = 1")
		server.Crash()
		began := time.Now()
		_, err := pair[0].Run(ctx, JS("n++"))
		Refused(t, err, sandbox.ReasonEnvironment, "the session store: the database")
		t.Log("refused in", time.Since(began))
		server.Start()
		db := Must(sql.Open("pgx", url))
		defer db.Close()
		Eventually(t, "any pooler has found the server again", func() bool { return db.PingContext(ctx) == nil })
		for i := range 40 { // More than there are connections, each of which is now dead.
			if got := Value(t, pair[i%2], "n"); got != "1" {
				t.Error("got", got)
			}
		}
	})
}

// cutOff is a daemon that loses its database after it has made a claim, and is slow to start a sandbox.
type cutOff struct {
	store.Store
	sandbox.Backend
	claimed, mended chan struct{}
}

func (c *cutOff) Close() error { return nil }

func (c *cutOff) Start(ctx context.Context, options sandbox.StartOptions) (sandbox.Instance, error) {
	close(c.claimed)
	<-c.mended
	return c.Backend.Start(ctx, options)
}

func (c *cutOff) Renew(context.Context, *store.Session) (bool, error) {
	return false, errors.New("cut off")
}

func TestAStaleHolderDoesNotDispatch(t *testing.T) {
	server, provider, ctx := NewPostgres(t), Wasm(t, wasm.Config{}), t.Context()
	cut := &cutOff{Store: open(t, server.URL), Backend: provider.Backend, claimed: make(chan struct{}), mended: make(chan struct{})}
	stale, _, err := Manager(t, run.NewProvider(cut), sessions.Config{Store: cut}).Open(ctx, sessions.Options{Key: "k"})
	Must(0, err)
	other := Must(Manager(t, provider, sessions.Config{Store: open(t, server.URL)}).Get(ctx, "", stale.ID()))
	answer := make(chan error)
	go func() {
		req := JS("console.log('ran')")
		req.OnOutput = func(sandbox.Chunk) { t.Error("the code ran") }
		_, err := stale.Run(ctx, req)
		answer <- err
	}()
	<-cut.claimed
	Value(t, other, "1")
	close(cut.mended)
	Refused(t, <-answer, sandbox.ReasonEnvironment, "cut off")
}
