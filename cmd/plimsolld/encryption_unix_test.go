//go:build unix

package main

import (
	"bytes"
	"database/sql"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// The large ones are random, so that compression leaves them as they are and a search could find them.
var (
	plantedFile     = RandomBytes(7, 3<<20)
	plantedVariable = reversed(plantedFile)
	planted         = map[string][]byte{
		"source":         []byte("planted in source"),
		"output":         []byte("PLANTED IN SOURCE"),
		"a small file":   []byte("planted in a file"),
		"a removed file": []byte("planted and removed"),
		"a file's name":  []byte("planted-name"),
		"a large file":   plantedFile[1<<20:][:12],
		"a variable":     plantedVariable[1<<20:][:12],
		"an attribute":   []byte("planted-tenant"),
		"a pause":        []byte("plantedTool"),
	}
)

func reversed(data []byte) []byte {
	data = slices.Clone(data)
	slices.Reverse(data)
	return data
}

func plant(t *testing.T, d *Daemon) {
	t.Helper()
	session := Must(d.Client().OpenSession(t.Context(), client.SessionOptions{Key: "k", Attributes: map[string]string{"tenant": "planted-tenant"}}))
	Must(session.WriteFiles(t.Context(),
		sandbox.File{Path: "planted-name", Content: planted["a small file"]},
		sandbox.File{Path: "removed", Content: planted["a removed file"]}))
	Must(upload(t, session, "large", plantedFile))
	Value(t, session, "var secret = require('fs').readFileSync('large').reverse(); 0")
	Value(t, session, "console.log('planted in source'.toUpperCase())")
	Must(session.RemoveFiles(t.Context(), "removed"))
	pausing := JS("await tools.plantedTool({})")
	pausing.Pausable = &sandbox.Pausable{Tools: []string{"plantedTool"}}
	Must(open(t, d, "paused").Run(t.Context(), pausing))
}

// wantPlanted checks all that plant stored, and changes nothing.
func wantPlanted(t *testing.T, d *Daemon) {
	t.Helper()
	session := Must(open(t, d, "k").ForkAt(t.Context(), "", 4))
	const look = "const fs = require('fs'); [Buffer.from(secret).reverse().equals(fs.readFileSync('large')), fs.readFileSync('removed').length].join()"
	if got := Value(t, session, look); got != "'true,19'" {
		t.Error("an earlier state holds", got)
	}
	if files := Must(open(t, d, "k").ListFiles(t.Context())); len(files) != 2 || files[1].Path != "planted-name" {
		t.Errorf("the files are %+v", files)
	}
	if _, res, err := open(t, d, "k").CallAt(t.Context(), 4); err != nil || res.Stdout.String() != "PLANTED IN SOURCE\n" {
		t.Errorf("the stored call is %+v, %v", res, err)
	}
	if info := Must(session.Info(t.Context())); info.Attributes["tenant"] != "planted-tenant" || Must(open(t, d, "paused").Info(t.Context())).Pause == nil {
		t.Errorf("the attributes are %v, or the pause is gone", info.Attributes)
	}
	Must(0, session.Close(t.Context()))
}

// found returns what a search of the store's files and the daemon's log finds. skip names a folder to leave out.
func found(t *testing.T, d *Daemon, postgres *Postgres, skip string) []string {
	t.Helper()
	dir := d.StateDir
	if postgres != nil {
		dir = postgres.Dir()
		db := Must(sql.Open("pgx", postgres.URL))
		Must(db.ExecContext(t.Context(), "CHECKPOINT"))
		Must(0, db.Close())
	}
	names := map[string]bool{}
	search := func(content []byte) {
		for name, marker := range planted {
			if bytes.Contains(content, marker) {
				names[name] = true
			}
		}
	}
	search([]byte(strings.Join(d.Log(""), "\n")))
	Must(0, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry.Name() == skip {
			return fs.SkipDir
		}
		if entry.Type().IsRegular() {
			content, _ := os.ReadFile(path) // A server may remove a file at any time.
			search(content)
		}
		return nil
	}))
	return slices.Sorted(maps.Keys(names))
}

func TestAnEncryptedStoreShowsNothing(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, d *Daemon, postgres *Postgres) {
		d.Env = append(d.Env, "PLIMSOLL_ENCRYPTION_KEY_FILE="+NewKeyFile(t), "PLIMSOLL_LOG_LEVEL=debug")
		d.Start()
		plant(t, d)
		if got := found(t, d, postgres, ""); len(got) > 0 {
			t.Error("found", got)
		}
		d.Kill()
		d.Start()
		wantPlanted(t, d)
	})
}

func TestEncryptionIsTurnedOnAndRotated(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, d *Daemon, postgres *Postgres) {
		d.Start()
		plant(t, d)
		if got := found(t, d, postgres, ""); len(got) != len(planted) {
			t.Fatal("without encryption, the search finds only", got)
		}
		d.Stop()
		withoutKey := slices.Clone(d.Env)
		useKey := func(path string) { d.Env = append(slices.Clone(withoutKey), "PLIMSOLL_ENCRYPTION_KEY_FILE="+path) }
		keyFile := NewKeyFile(t)
		useKey(keyFile)

		// While an older transaction can see the rows as they were, a rebuild would keep them.
		if postgres != nil {
			db := Must(sql.Open("pgx", postgres.URL))
			older := Must(db.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead}))
			Must(older.ExecContext(t.Context(), "SELECT 1"))
			d.KillWhen(func() {
				Eventually(t, "it waits", func() bool { return len(d.Log("older transactions")) > 0 })
				time.Sleep(500 * time.Millisecond)
			})
			if _, output, err := d.BackUp(); err == nil || !strings.Contains(output, "only partly encrypted") {
				t.Error("it did not wait, or a backup took no notice:", output)
			}
			Must(0, older.Rollback())
			// This is how a daemon of the first release claims a call.
			if _, err := db.ExecContext(t.Context(), "INSERT INTO calls VALUES ('s', 1, 'r', NULL, 'plain', 'plain')"); err == nil {
				t.Error("a call that is not encrypted was stored")
			}
			Must(0, db.Close())
			waitUntilAlone(t, postgres)
		}

		// It is killed ever later, until it has finished once.
		for kills := 0; len(d.Log("the store is encrypted")) == 0 && kills < 12; kills++ {
			begun := len(d.Log("encrypting the store"))
			d.KillWhen(func() {
				for until := time.Now().Add(time.Second); len(d.Log("encrypting the store")) == begun && time.Now().Before(until); {
					time.Sleep(time.Millisecond)
				}
				time.Sleep(time.Duration(kills*kills) * 5 * time.Millisecond)
			})
			waitUntilAlone(t, postgres)
		}
		d.Start()
		// PostgreSQL keeps its log for as long as its own settings say.
		if got := found(t, d, postgres, "pg_wal"); len(got) > 0 {
			t.Error("found", got)
		}
		wantPlanted(t, d)
		d.Stop()

		oldKey := filepath.Join(t.TempDir(), "old")
		Must(0, os.WriteFile(oldKey, Must(os.ReadFile(keyFile)), 0o600))
		AddKey(keyFile)
		waitUntilAlone(t, postgres)
		d.Start()
		Value(t, open(t, d, "new"), "var n = 7")
		d.Stop()
		Must(0, os.WriteFile(keyFile, bytes.TrimPrefix(Must(os.ReadFile(keyFile)), Must(os.ReadFile(oldKey))), 0o600))

		for path, words := range map[string]string{"": "key is missing", oldKey: "key is wrong", oldKey + "x": "no such file"} {
			useKey(path)
			if err := d.TryStart(); err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "PLIMSOLL_STORE=off") {
				t.Errorf("got %v, want %q", err, words)
			}
		}
		useKey(keyFile)
		d.Start()
		wantPlanted(t, d)
		if got := Value(t, open(t, d, "new"), "n"); got != "7" {
			t.Error("got", got)
		}
	})
}

// waitUntilAlone waits until PostgreSQL has noticed that a daemon has gone.
func waitUntilAlone(t *testing.T, postgres *Postgres) {
	if postgres == nil {
		return
	}
	db := Must(sql.Open("pgx", postgres.URL))
	defer db.Close()
	Eventually(t, "no daemon is connected", func() bool {
		var locks int
		Must(0, db.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM pg_locks WHERE locktype = 'advisory'").Scan(&locks))
		return locks == 0
	})
}

func TestReplicasNeverDisagreeOnTheKey(t *testing.T) {
	postgres := NewPostgres(t)
	url := "PLIMSOLL_DATABASE_URL=" + postgres.URL
	key := "PLIMSOLL_ENCRYPTION_KEY_FILE=" + NewKeyFile(t)
	old := withSession(t, NewDaemon(t, url))
	first, second := NewDaemon(t, url, key), NewDaemon(t, url, key)
	if err := first.TryStart(); !strings.Contains(fmt.Sprint(err), "stop the others first") {
		t.Fatal("got", err)
	}
	nothingLost(t, old)

	// A daemon that has lost its connections looks as if it had stopped.
	Must(0, syscall.Kill(old.PID(), syscall.SIGSTOP))
	postgres.Crash()
	postgres.Start()
	first.Start()
	second.Start()
	Must(0, syscall.Kill(old.PID(), syscall.SIGCONT))
	_, err := old.Client().OpenSession(t.Context(), client.SessionOptions{Key: "k"})
	Refused(t, err, sandbox.ReasonEnvironment, "")
	Eventually(t, "the log says why", func() bool { return len(old.Log("changed the store's encryption")) > 0 })
	nothingLost(t, first)
	nothingLost(t, second)
}

func TestChangedAttributesStopOnlyTheirSession(t *testing.T) {
	d := withSession(t, NewDaemon(t, "PLIMSOLL_ENCRYPTION_KEY_FILE="+NewKeyFile(t)))
	victim := Must(d.Client().OpenSession(t.Context(), client.SessionOptions{Attributes: map[string]string{"tenant": "acme"}}))
	d.Stop()
	db := Must(sql.Open("sqlite", filepath.Join(d.StateDir, "sessions.db")))
	Must(db.ExecContext(t.Context(), "UPDATE sessions SET attributes = SUBSTR(attributes, 1, LENGTH(attributes) - 1)"))
	Must(0, db.Close())
	d.Start()
	_, err := victim.Run(t.Context(), JS("1"))
	Refused(t, err, sandbox.ReasonEnvironment, "damaged")
	nothingLost(t, d)
	Must(0, victim.Close(t.Context()))
}
