//go:build unix

package main

import (
	"bytes"
	"database/sql"
	"fmt"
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

// onBothDatabases runs a test on SQLite, where postgres is nil, and on PostgreSQL.
func onBothDatabases(t *testing.T, test func(t *testing.T, d *Daemon, postgres *Postgres)) {
	t.Run("SQLite", func(t *testing.T) { test(t, NewDaemon(t), nil) })
	t.Run("PostgreSQL", func(t *testing.T) {
		postgres := NewPostgres(t)
		test(t, NewDaemon(t, "PLIMSOLL_DATABASE_URL="+postgres.URL), postgres)
	})
}

func TestABackupUnderLoadHasEveryAcknowledgedCall(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, d *Daemon, _ *Postgres) {
		key := "PLIMSOLL_ENCRYPTION_KEY_FILE=" + NewKeyFile(t)
		d.Env = append(d.Env, key)
		d.Start()
		// This first one also builds the command, which would otherwise take up the sleeper's time.
		if _, output, err := d.BackUp(); err != nil || !strings.Contains(output, "is encrypted") {
			t.Fatal(output)
		}
		large := RandomBytes(1, 5<<20)
		Must(upload(t, open(t, d, "files"), "large", large))
		var load sync.WaitGroup
		sleeper := open(t, d, "sleeper")
		running := make(chan struct{})
		load.Go(func() {
			req := JS("console.log('started'); await new Promise((done) => setTimeout(done, 25_000))")
			req.OnOutput = func(sandbox.Chunk) { close(running) }
			_, _ = sleeper.Run(t.Context(), req)
		})
		<-running

		// Each call adds one to a variable and one byte to a file, so both must equal the length of the chain.
		const count = "globalThis.n = (globalThis.n ?? 0) + 1; require('fs').appendFileSync('a', '.'); n + ' ' + require('fs').statSync('a').size"
		var acknowledged [4]atomic.Uint64
		var done atomic.Bool
		for i := range acknowledged {
			session := open(t, d, fmt.Sprint(i))
			other := d.Client()
			load.Go(func() {
				for !done.Load() {
					res, err := session.Run(t.Context(), JS(count))
					if err == nil {
						acknowledged[i].Store(res.Record.Sequence)
						err = openAndClose(t, other)
					}
					if err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		var before [len(acknowledged)]uint64
		for i := range before {
			Eventually(t, "the load is under way", func() bool { return acknowledged[i].Load() > 20 })
			before[i] = acknowledged[i].Load()
		}
		dir, output, err := d.BackUp()
		done.Store(true)
		_ = d.Client().DeleteSession(t.Context(), sleeper.ID())
		load.Wait()
		if err != nil {
			t.Fatal(output)
		}

		restored := NewDaemon(t, key)
		restored.StateDir = dir
		restored.Start()
		for i, least := range before {
			session := open(t, restored, fmt.Sprint(i))
			res := Must(session.Run(t.Context(), JS(count)))
			ran := res.Record.Sequence
			if _, previous, _ := session.CallAt(t.Context(), ran-1); previous.Outcome == sandbox.OutcomeLost {
				ran-- // That call was running at the instant of the backup.
			}
			if ran <= least || res.Value != fmt.Sprintf("'%d %d'", ran, ran) {
				t.Errorf("session %d had %d calls before the backup, and its call %d gave %s", i, least, res.Record.Sequence, res.Value)
			}
		}
		if got := Must(open(t, restored, "files").ReadFile(t.Context(), "large")); string(got) != string(large) {
			t.Error("the large file differs")
		}
		Value(t, open(t, restored, "sleeper"), "1")
		if _, res, err := open(t, restored, "sleeper").CallAt(t.Context(), 1); res.Outcome != sandbox.OutcomeLost {
			t.Error("the call that was running ended as", res.Outcome, err)
		}
	})
}

func openAndClose(t *testing.T, c *client.Client) error {
	session, err := c.OpenSession(t.Context(), client.SessionOptions{})
	if err != nil {
		return err
	}
	return session.Close(t.Context())
}

func TestAnUnfinishedBackupIsNotOpened(t *testing.T) {
	d := NewDaemon(t)
	Must(0, os.Mkdir(d.StateDir, 0o700))
	Must(0, os.WriteFile(filepath.Join(d.StateDir, "sessions.db.unfinished"), nil, 0o600))
	refusesToStart(t, d, "never finished")
}

// A backup reads in one long transaction, during which the log cannot be emptied.
func TestWhatIsClosedDuringABackupLeavesTheLogAfterIt(t *testing.T) {
	d := NewDaemon(t)
	d.Start()
	session := open(t, d, "k")
	Value(t, session, "'planted-and-closed'")
	db := Must(sql.Open("sqlite", filepath.Join(d.StateDir, "sessions.db")))
	defer db.Close()
	reading := Must(db.BeginTx(t.Context(), &sql.TxOptions{ReadOnly: true}))
	Must(0, reading.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM calls").Scan(new(int)))
	Must(0, session.Close(t.Context()))
	for until := time.Now().Add(2 * time.Second); time.Now().Before(until); {
		Value(t, open(t, d, "other"), "1")
	}
	log := filepath.Join(d.StateDir, "sessions.db-wal")
	inLog := func() bool { return bytes.Contains(Must(os.ReadFile(log)), []byte("planted-and-closed")) }
	if !inLog() {
		t.Fatal("the reader did not hold the log back")
	}
	Must(0, reading.Rollback())
	Eventually(t, "the log is emptied", func() bool { return !inLog() })
}
