//go:build compat && unix

package compat

import (
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/plimsoll-sandbox/plimsoll/client"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// filler makes so many sessions that building the new indexes takes long enough to be killed in.
const filler = `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300000)
	INSERT INTO sessions SELECT 'filler' || i, owner, NULL, end_user, floor, grants, created + i, last_used, 0, '', 0, '', 0, '', '', '', end_user, 0, 0, 0
	FROM n, (SELECT * FROM sessions LIMIT 1) AS model`

func TestAMigrationThatIsKilledHalfWay(t *testing.T) {
	t.Run("SQLite", func(t *testing.T) {
		eachRelease(t, func(u *user, released tree) {
			db := Must(sql.Open("sqlite", filepath.Join(u.daemon.StateDir, "sessions.db")))
			// The migration holds the lock for writing, and nothing else does before it.
			testKilledMigration(u, released, db, func() bool {
				_, err := db.ExecContext(u.Context(), "BEGIN IMMEDIATE; ROLLBACK")
				return err != nil
			})
		})
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		eachRelease(t, func(u *user, released tree) {
			url := NewPostgres(u).URL
			u.daemon.Env = append(u.daemon.Env, "PLIMSOLL_STATE_DIR=", "PLIMSOLL_DATABASE_URL="+url)
			db := Must(sql.Open("pgx", url))
			testKilledMigration(u, released, db, func() bool {
				return number(u, db, "SELECT COUNT(*) FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation = 'usage'::regclass") > 0
			})
		})
	})
}

func number(u *user, db *sql.DB, query string) (n int) {
	Must(0, db.QueryRowContext(u.Context(), query).Scan(&n))
	return n
}

func testKilledMigration(u *user, released tree, db *sql.DB, migrating func() bool) {
	defer db.Close()
	db.SetMaxIdleConns(0)
	ctx := u.Context()
	u.startDaemon(released)
	session := Must(u.daemon.Client().OpenSession(ctx, client.SessionOptions{Key: "chat", User: "ann"}))
	files := map[string][]byte{"small": []byte("kept"), "one": make([]byte, 30<<20), "d/two": make([]byte, 30<<20)}
	for path, content := range files {
		rand.Read(content)
		Must(session.WriteFiles(ctx, sandbox.File{Path: path, Content: content}))
	}
	Value(u, session, "var fs = require('fs'), n = 42; fs.writeFileSync('/tmp/scratch', 'x'.repeat(1 << 20))")
	untouched := Must(session.Fork(ctx, "untouched"))
	u.daemon.Stop()
	Must(db.ExecContext(ctx, filler))

	// First the tables are cut off, in the middle of their one transaction.
	u.daemon.Program = today.program("plimsolld")
	u.daemon.KillWhen(func() {
		Eventually(u, "the migration has begun", migrating)
		time.Sleep(20 * time.Millisecond)
	})
	if format := number(u, db, "SELECT version FROM format"); format != 1 {
		u.Fatal("the kill came too late, and left format", format)
	}
	u.startDaemon(today)

	// Then the files are, while the first read turns them into chunks.
	reading, stopReading := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() {
		_, err := session.ReadFile(reading, "small")
		stopped <- err
	}()
	Eventually(u, "some chunks are written", func() bool {
		var chunks int
		return db.QueryRowContext(ctx, "SELECT COUNT(*) FROM chunks").Scan(&chunks) == nil && chunks > 0
	})
	u.daemon.Kill()
	stopReading()
	<-stopped
	if converted := number(u, db, "SELECT COUNT(*) FROM parts WHERE has_chunks"); converted != 0 {
		u.Fatal("the kill came too late, and left this many files converted:", converted)
	}
	u.startDaemon(today)

	// One session changes a file that is still whole, one is read first, and one is forked from that.
	Value(u, untouched, "fs.appendFileSync('one', 'more')")
	u.want(Value(u, untouched, "fs.readFileSync('one').length"), fmt.Sprint(30<<20+4))
	for _, s := range []*client.Session{session, Must(session.Fork(ctx, ""))} {
		for path, content := range files {
			var got bytes.Buffer
			if Must(s.Download(ctx, path, &got, sandbox.TransferOptions{})); !bytes.Equal(got.Bytes(), content) {
				u.Error(path, "has changed")
			}
		}
		u.want(Value(u, s, "n + fs.readFileSync('/tmp/scratch').length"), fmt.Sprint(42+1<<20))
	}
	for sequence := range uint64(len(files)) {
		req, _, err := session.CallAt(ctx, sequence+1)
		if err != nil || !bytes.Equal(req.Files[0].Content, files[req.Files[0].Path]) {
			u.Error("a stored request has changed:", err)
		}
	}
	u.daemon.Stop()
	u.want(fmt.Sprint(number(u, db, "SELECT COUNT(*) FROM parts WHERE has_chunks"), " files"), "7 files")
	if sessions := number(u, db, "SELECT COUNT(*) FROM sessions"); sessions != 300003 {
		u.Error("this many sessions are left:", sessions)
	}
}

// The release drops the list of files from what it signs, though the record covers that list.
func TestABundleThatTheReleaseMakesOfTodaysResults(t *testing.T) {
	eachRelease(t, func(u *user, released tree) {
		u.startDaemon(today)
		sign := released.program("plimsoll-attest")
		u.run(sign, "keygen", "my.key")
		u.run(released.program("plimsoll"), "run", "--session", "a", "-e", "require('fs').writeFileSync('a', 'made')")
		u.run(sign, "sign", "--key", "my.key", "--bundle", "runs.jsonl", "--session", "a")
		u.want(u.run(today.program("plimsoll-attest"), "verify", "--key", "my.key.pub", "runs.jsonl"), "verified: 1")
		u.want(u.run(today.program("plimsoll-attest"), "replay", "--key", "my.key.pub", "runs.jsonl"), "1 the same")
	})
}
