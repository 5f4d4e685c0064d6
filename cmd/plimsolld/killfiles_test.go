package main

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/client"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A filer uploads, changes and removes large files during a storm, and knows what its session must hold.
type filer struct {
	session *client.Session
	random  *rand.Rand
	files   map[string][]byte
	// done counts the steps of each kind that took effect, and those that were lost.
	done map[string]int
}

func newFiler(t *testing.T, c *client.Client, seed uint64) *filer {
	// The filers have one user and draw on the same few contents, so they share chunks.
	session := Must(c.OpenSession(t.Context(), client.SessionOptions{User: "filer"}))
	return &filer{session: session, random: rand.New(rand.NewPCG(4, seed)), files: map[string][]byte{}, done: map[string]int{}}
}

// step changes one file, and then checks it.
func (f *filer) step(t *testing.T) (err error) {
	name := fmt.Sprint("large-", f.random.IntN(2))
	var res sandbox.Result
	var kind string
	var want []byte
	switch old := f.files[name]; {
	case old == nil:
		kind, want = "upload", RandomBytes(byte(f.random.IntN(3)), 5<<20)
		res, err = upload(t, f.session, name, want)
	case f.random.IntN(2) == 0:
		kind, want = "change", slices.Concat(old, []byte("more"))
		res, err = f.session.Run(t.Context(), JS(fmt.Sprintf("require('fs').appendFileSync(%q, 'more')", name)))
	default:
		kind = "removal"
		res, err = f.session.RemoveFiles(t.Context(), name)
	}
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", kind, err)
	case res.Outcome == sandbox.OutcomeOK:
		f.files[name] = want
		f.done[kind]++
	case res.Outcome == sandbox.OutcomeLost && res.State.FilesPersist:
		f.done["lost"]++
	default:
		return fmt.Errorf("%s gave %+v and %+v", kind, res.Error, res.State)
	}
	return f.check(t, name)
}

func (f *filer) check(t *testing.T, name string) error {
	var got bytes.Buffer
	_, err := f.session.Download(t.Context(), name, &got, sandbox.TransferOptions{})
	if f.files[name] == nil && errors.Is(err, sandbox.ErrFileNotFound) {
		return nil
	}
	if err != nil || !bytes.Equal(got.Bytes(), f.files[name]) {
		return fmt.Errorf("%s has %d bytes, want %d: %w", name, got.Len(), len(f.files[name]), err)
	}
	return nil
}

// auditFilers checks every file, and that closing the sessions one by one leaves no chunk behind. It stops the daemon.
func auditFilers(t *testing.T, d *Daemon, filers []*filer) {
	for _, f := range filers {
		t.Logf("large files: %v", f.done)
		for name := range f.files {
			Must(0, f.check(t, name))
		}
		Must(0, f.session.Close(t.Context()))
	}
	d.Stop()
	if left := Must(sumOfRows(t, database(t, d), "chunks", "holds", "orphans", "stagings")); left > 0 {
		t.Errorf("%d rows about chunks are left", left)
	}
}

// database opens a daemon's store directly. With SQLite the daemon must be stopped.
func database(t *testing.T, d *Daemon) *sql.DB {
	driver, source := "sqlite", filepath.Join(d.StateDir, "sessions.db")
	for _, setting := range d.Env {
		if url, ok := strings.CutPrefix(setting, "PLIMSOLL_DATABASE_URL="); ok {
			driver, source = "pgx", url
		}
	}
	db := Must(sql.Open(driver, source))
	db.SetMaxIdleConns(0)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func sumOfRows(t *testing.T, db *sql.DB, tables ...string) (rows int, err error) {
	err = db.QueryRowContext(t.Context(), "SELECT (SELECT COUNT(*) FROM "+strings.Join(tables, ") + (SELECT COUNT(*) FROM ")+")").Scan(&rows)
	return rows, err
}
