package sqlite_test

import (
	"compress/gzip"
	"database/sql"
	"flag"
	"io"
	"os"
	"testing"
	"time"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs/engine"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/backup"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/sqlstore"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
	"github.com/plimsoll-sandbox/plimsoll/sessions/sqlite"
)

// format1 is a store as the first release wrote it, less the engine. It must open for good.
const format1 = "testdata/format1.db.gz"

var write = flag.String("write", "", "write a store of the present format to this file, to keep as test data")

var lastCall = sandbox.Request{ID: "last", Language: sandbox.LanguageTypeScript, Code: "const first: number = ids.next().value; first"}

func TestWriteTestData(t *testing.T) {
	dir := t.TempDir()
	store := Must(sqlite.Open(dir))
	m := Manager(t, Wasm(t, wasm.Config{}), sessions.Config{Store: store})
	session, _, err := m.Open(t.Context(), sessions.Options{Owner: "ann", Key: "chat", User: "u"})
	Value(t, Must(session, err), `const ids = (function* () { for (let i = 1; ; i++) yield i })();
const { promise, resolve } = Promise.withResolvers();
require("fs").writeFileSync("note.txt", "kept"); require("fs").writeFileSync("/tmp/scratch", "too")`)
	Must(session.Run(t.Context(), lastCall))
	_, _ = m.Close(), store.Close()
	checkStore(t, sqlite.Config{Dir: dir}, false)
	if *write == "" {
		return
	}
	db := Must(sql.Open("sqlite", dir+"/sessions.db"))
	Must(db.ExecContext(t.Context(), "DELETE FROM assets WHERE name = $1", engine.SHA256))
	Must(db.ExecContext(t.Context(), "VACUUM"))
	Must(0, db.Close())
	file := Must(os.Create(*write))
	defer file.Close()
	zipped := gzip.NewWriter(file)
	Must(zipped.Write(Must(os.ReadFile(dir + "/sessions.db"))))
	Must(0, zipped.Close())
}

func unpackFormat1(t *testing.T) (dir string) {
	dir, file := t.TempDir(), Must(os.Open(format1))
	defer file.Close()
	Must(0, os.WriteFile(dir+"/sessions.db", Must(io.ReadAll(Must(gzip.NewReader(file)))), 0o600))
	return dir
}

func TestFormat1(t *testing.T) { checkStore(t, sqlite.Config{Dir: unpackFormat1(t)}, true) }

func TestFormat1CanBeEncrypted(t *testing.T) {
	checkStore(t, sqlite.Config{Dir: unpackFormat1(t), KeyFile: NewKeyFile(t)}, true)
}

// The time for a backup is before an upgrade.
func TestFormat1CanBeBackedUp(t *testing.T) {
	dir := t.TempDir()
	Must(backup.Write(t.Context(), backup.Folder(unpackFormat1(t)), dir, func(sqlstore.Copied) error { return nil }))
	checkStore(t, sqlite.Config{Dir: dir}, true)
}

func checkStore(t *testing.T, config sqlite.Config, goOn bool) {
	t.Helper()
	store := Must(sqlite.OpenWith(t.Context(), config))
	defer store.Close()
	m := Manager(t, Wasm(t, wasm.Config{}), sessions.Config{Store: store, Expiry: 200 * 365 * 24 * time.Hour})
	defer m.Close()
	session, created, err := m.Open(t.Context(), sessions.Options{Owner: "ann", Key: "chat", User: "u"})
	if res := Must(Must(session, err).Run(t.Context(), lastCall)); created || res.Value != "1" || res.Record.Sequence != 2 {
		t.Fatalf("the stored answer is %+v", res)
	}
	if total, users, err := m.Usage(t.Context(), "ann", sessions.UsageFilter{}); err != nil || total.Calls != 2 || len(users) != 1 || users[0].Calls != 2 {
		t.Errorf("the usage is %+v and %+v, with %v", total, users, err)
	}
	if !goOn {
		return
	}
	// These use most of the host's functions, whose meaning must not change under a stored session.
	got := Value(t, session, `const fs = require("node:fs"); setTimeout(resolve, 1, "resolved");
[ids.next().value, await promise, fs.readFileSync("note.txt", "utf8"), fs.readFileSync("/tmp/scratch", "utf8"), new URL("http://a/b/../c").pathname,
  (1234.5).toLocaleString("de-DE"), require("crypto").createHash("md5").update("").digest("hex").slice(0, 4), await host.get("/").catch((e) => e.code)].join()`)
	if got != "'2,resolved,kept,too,/c,1.234,5,d41d,route'" {
		t.Error("got", got)
	}
	chain := record.NewChain(session.ID())
	for _, rec := range Must(session.Records(t.Context(), 0, 0)) {
		Must(0, chain.Append(rec))
	}
	if chain.Sequence != 3 {
		t.Error("the chain ends at", chain.Sequence)
	}
}
