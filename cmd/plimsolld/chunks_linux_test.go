package main

import (
	"bytes"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func onEachDatabase(t *testing.T, test func(*testing.T, *Daemon)) {
	t.Run("SQLite", func(t *testing.T) { test(t, NewDaemon(t)) })
	t.Run("PostgreSQL", func(t *testing.T) {
		test(t, NewDaemon(t, "PLIMSOLL_DATABASE_URL="+NewPostgres(t).URL, "PLIMSOLL_LEASE=3s"))
	})
}

// whileStopped lets a test use the daemon's database.
func whileStopped(d *Daemon, use func()) {
	d.Stop()
	use()
	d.Start()
}

// Here kills fall on large files alone, and the daemon has time between them to get through whole steps.
func TestKillsDuringLargeFiles(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *Daemon) {
		d.Env = append(d.Env, "PLIMSOLL_QUEUE_WAIT=2m")
		d.Start()
		filers := []*filer{newFiler(t, d.Client(), 1), newFiler(t, d.Client(), 2), newFiler(t, d.Client(), 3)}
		var workers sync.WaitGroup
		var calm atomic.Bool
		var steps atomic.Int32
		for _, f := range filers {
			workers.Go(func() {
				for ; !calm.Load(); steps.Add(1) {
					if err := f.step(t); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		random := rand.New(rand.NewPCG(5, 0))
		for kill := 0; kill < 12 && !t.Failed(); kill++ {
			before := steps.Load()
			Eventually(t, "a step is done", func() bool { return steps.Load() > before || t.Failed() })
			time.Sleep(time.Duration(random.Int64N(int64(150 * time.Millisecond))))
			d.Kill()
			d.Start()
		}
		calm.Store(true)
		if workers.Wait(); !t.Failed() {
			auditFilers(t, d, filers)
		}
	})
}

func TestClosingFreesExactlyTheChunksThatNoOtherUses(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *Daemon) {
		d.Start()
		ctx, c, shared := t.Context(), d.Client(), RandomBytes(1, 3<<20)
		wantMiB := func(want int64) {
			t.Helper()
			whileStopped(d, func() {
				var stored int64
				Must(0, database(t, d).QueryRowContext(ctx, "SELECT COALESCE(SUM(size), 0) FROM chunks").Scan(&stored))
				if stored != want<<20 {
					t.Errorf("the chunks have %d bytes, want %d MiB", stored, want)
				}
			})
		}
		with := func(user string) *client.Session {
			session := Must(c.OpenSession(ctx, client.SessionOptions{User: user}))
			Must(upload(t, session, "shared", shared))
			return session
		}
		first, second, stranger := with("ann"), with("ann"), with("bob")
		fork := Must(second.Fork(ctx, ""))
		Must(upload(t, first, "own", RandomBytes(2, 5<<20)))
		wantMiB(3 + 3 + 5)
		Must(0, first.Close(ctx))
		Must(0, second.Close(ctx))
		wantMiB(3 + 3)
		Must(0, stranger.Close(ctx))
		if !bytes.Equal(Must(fork.ReadFile(ctx, "shared")), shared) {
			t.Error("the fork's file has changed")
		}
		Must(0, fork.Close(ctx))
		wantMiB(0)
	})
}

func TestADamagedChunkIsReportedAndNeverServed(t *testing.T) {
	test := func(t *testing.T, d *Daemon, wantFromCode func(sandbox.Result, error), loseBox func()) {
		d.Start()
		ctx, session, content := t.Context(), open(t, d, "k"), RandomBytes(1, 1<<20)
		Must(upload(t, session, "a", content))
		Must(session.WriteFiles(ctx, sandbox.File{Path: "small", Content: []byte("fine")}))
		for _, damage := range []string{
			"UPDATE chunks SET value = (SELECT value FROM chunks ORDER BY size LIMIT 1)",
			"DELETE FROM chunks WHERE size = (SELECT MAX(size) FROM chunks)",
		} {
			loseBox()
			whileStopped(d, func() { Must(database(t, d).ExecContext(ctx, damage)) })
			_, err := session.Download(ctx, "a", io.Discard, sandbox.TransferOptions{})
			Refused(t, err, sandbox.ReasonEnvironment, `"a" cannot be read: the stored data is damaged`)
			wantFromCode(session.Run(ctx, JS("require('fs').readFileSync('a').length")))
			if got := Must(session.ReadFile(ctx, "small")); string(got) != "fine" {
				t.Errorf("another file has %q", got)
			}
			Must(upload(t, session, "a", content))
			wantValue(t, session, "require('fs').readFileSync('a').length", "1048576")
		}
	}
	onEachDatabase(t, func(t *testing.T, d *Daemon) {
		test(t, d, func(res sandbox.Result, err error) {
			if err != nil || res.Error == nil || res.Error.Name != "StorageError" || !res.State.RolledBack {
				t.Errorf("code that reads it gave %s, %+v and %v", res.Value, res.Error, err)
			}
		}, func() {})
	})
	t.Run("a box", func(t *testing.T) {
		d, b := boxedDaemon(t, "runc")
		test(t, d, func(_ sandbox.Result, err error) { Refused(t, err, sandbox.ReasonEnvironment, `"a" cannot be read`) }, func() { b.destroy() })
	})
}
