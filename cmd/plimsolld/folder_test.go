package main

import (
	"bytes"
	"crypto/rand"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// withSession starts a daemon whose session "k" has acknowledged a variable and a file.
func withSession(t *testing.T, d *Daemon) *Daemon {
	t.Helper()
	d.Start()
	Value(t, open(t, d, "k"), "var n = 7; require('fs').writeFileSync('a', 'kept')")
	return d
}

func nothingLost(t *testing.T, d *Daemon) {
	t.Helper()
	if got := Value(t, open(t, d, "k"), "n + ' ' + require('fs').readFileSync('a')"); got != "'7 kept'" {
		t.Error("the session holds", got)
	}
}

func refusesToStart(t *testing.T, d *Daemon, words string) {
	t.Helper()
	err := d.TryStart()
	for _, want := range []string{"exit status 1", "PLIMSOLL_STATE_DIR", d.StateDir, words} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want an error that says %q", err, want)
		}
	}
}

func TestASecondDaemonOnTheFolder(t *testing.T) {
	first, second := withSession(t, NewDaemon(t)), NewDaemon(t)
	second.StateDir = first.StateDir
	refusesToStart(t, second, "in use by another process")
	nothingLost(t, first)
	first.Kill()
	second.Start()
	nothingLost(t, second)
}

func TestADamagedSnapshot(t *testing.T) {
	d := withSession(t, NewDaemon(t))
	victim := open(t, d, "victim")
	Value(t, victim, "var n = 1")
	// flip changes one bit of the victim's largest part, or changes it back.
	flip := func() {
		d.Kill()
		db := Must(sql.Open("sqlite", filepath.Join(d.StateDir, "sessions.db")))
		var name, value []byte
		Must(0, db.QueryRowContext(t.Context(), "SELECT name, value FROM parts WHERE session = $1 ORDER BY length(value) DESC, name", victim.ID()).Scan(&name, &value))
		value[len(value)/2] ^= 1
		Must(db.ExecContext(t.Context(), "UPDATE parts SET value = $3 WHERE session = $1 AND name = $2", victim.ID(), name, value))
		Must(0, db.Close())
		d.Start()
	}
	flip()
	_, err := victim.Run(t.Context(), JS("++n"))
	Refused(t, err, sandbox.ReasonEnvironment, "damaged")
	if req, _, err := open(t, d, "victim").CallAt(t.Context(), 1); err != nil || req.Code != "var n = 1" {
		t.Errorf("the acknowledged call is %q, %v", req.Code, err)
	}
	nothingLost(t, d)
	flip()
	if got := Value(t, victim, "n"); got != "1" {
		t.Error("after the repair, n is", got)
	}
}

func TestADamagedDatabaseIsNotReplaced(t *testing.T) {
	d := withSession(t, NewDaemon(t))
	d.Stop()
	path := filepath.Join(d.StateDir, "sessions.db")
	sound := Must(os.ReadFile(path))
	damaged := append(make([]byte, 100), sound[100:]...)
	Must(0, os.WriteFile(path, damaged, 0o600))
	if refusesToStart(t, d, "damaged"); !bytes.Equal(Must(os.ReadFile(path)), damaged) {
		t.Error("the daemon changed the file")
	}
	Must(0, os.WriteFile(path, sound, 0o600))
	d.Start()
	nothingLost(t, d)
}

func TestClosingErasesASessionFromTheDisk(t *testing.T) {
	for _, crash := range []bool{false, true} {
		t.Run(fmt.Sprint("crash=", crash), func(t *testing.T) {
			d := withSession(t, NewDaemon(t))
			code, output, file := rand.Text(), rand.Text(), rand.Text()
			// Random bytes are stored as they are, and so many of them are stored in pieces.
			content := make([]byte, 3<<20)
			Must(rand.Read(content))
			copy(content[3<<19:], file)
			// The output is in lower case, so that it is not the code that is found.
			req := JS(fmt.Sprintf("console.log('%s'.toLowerCase()) // %s", output, code))
			req.Files = []sandbox.File{{Path: "data", Content: content}}
			onDisk := func() (found int) {
				var all []byte
				for _, path := range Must(filepath.Glob(d.StateDir + "/*")) {
					all = append(all, Must(os.ReadFile(path))...)
				}
				for _, mark := range []string{code, strings.ToLower(output), file} {
					// A page boundary can split a mark, but not both of its halves.
					if bytes.Contains(all, []byte(mark[:13])) || bytes.Contains(all, []byte(mark[13:])) {
						found++
					}
				}
				return found
			}
			session := open(t, d, "private")
			if Must(session.Run(t.Context(), req)); onDisk() != 3 {
				t.Fatalf("only %d of 3 marks are on the disk before closing", onDisk())
			}
			if Must(0, session.Close(t.Context())); crash {
				d.Kill()
				d.Start()
			}
			Eventually(t, "the code, the output and the file have left the disk", func() bool { return onDisk() == 0 })
			nothingLost(t, d)
		})
	}
}
