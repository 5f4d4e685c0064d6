package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/internal/dev/cgroup"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// onEachProvider runs a test on a daemon with default settings, which is not yet started.
func onEachProvider(t *testing.T, test func(*testing.T, *Daemon)) {
	t.Run("wasm", func(t *testing.T) { test(t, NewDaemon(t)) })
	onEachRuntime(t, func(t *testing.T, d *Daemon, _ *boxes) { test(t, d) })
}

func wantValue(t *testing.T, session *client.Session, code, want string) {
	t.Helper()
	req := JS(code)
	req.Timeout = 5 * time.Minute
	if res := Must(session.Run(t.Context(), req)); res.Value != want {
		t.Errorf("%s gave %s, %s and %+v, want %s", code, res.Outcome, res.Value, res.Error, want)
	}
}

// countedReads is a file of zeros that counts how often it is read.
type countedReads struct{ reads int }

func (c *countedReads) ReadAt(p []byte, _ int64) (int, error) {
	c.reads++
	return len(p), nil
}

func TestAFileOf200MiBGoesInAndOut(t *testing.T) {
	const size = 200 << 20
	first, second := RandomBytes(1, size), RandomBytes(2, size)
	onEachProvider(t, func(t *testing.T, d *Daemon) {
		d.Start()
		session := open(t, d, "k")
		wantValue(t, session, "var fs = require('fs'); 1", "1")
		// This resets the peak to what the daemon holds now.
		Must(0, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", d.PID()), []byte("5"), 0))
		before := Must(cgroup.PeakBytes(d.PID()))
		// The second takes the place of the first, though the two do not fit together.
		for _, content := range [][]byte{first, second} {
			res := Must(upload(t, session, "large", content))
			if res.Outcome != sandbox.OutcomeOK || !res.State.StateKept {
				t.Fatal(res.Error, res.State)
			}
			whole := sha256.New()
			if Must(session.Download(t.Context(), "large", whole, sandbox.TransferOptions{})); [32]byte(whole.Sum(nil)) != sha256.Sum256(content) {
				t.Error("the file came back changed")
			}
		}
		added := Must(cgroup.PeakBytes(d.PID())) - before
		if t.Logf("the daemon's memory grew by %d MiB", added>>20); added >= size {
			t.Error("it held the whole file")
		}
		wantValue(t, session, "fs.statSync('large').size", fmt.Sprint(size))
		// An earlier state has the first.
		if stored := Must(session.Info(t.Context())).StoredBytes; stored < 2*size || stored > 2*size+2<<20 {
			t.Error("the session is charged", stored)
		}

		for path, tooMany := range map[string]int64{"large": 256<<20 + 1, "beside": 57 << 20} {
			var unread countedReads
			_, err := session.Upload(t.Context(), path, &unread, tooMany, sandbox.TransferOptions{})
			if Refused(t, err, sandbox.ReasonRequest, "limit of 256 MiB"); unread.reads > 0 {
				t.Error("a file with no room was read")
			}
		}
	})
}

func TestAnUploadCanFillTheWorkDirectory(t *testing.T) {
	onEachProvider(t, func(t *testing.T, d *Daemon) {
		d.Env = append(d.Env, "PLIMSOLL_MAX_DISK_BYTES=8MiB")
		d.Start()
		session := open(t, d, "k")
		if res := Must(upload(t, session, "d/full", RandomBytes(1, 8<<20))); res.Error != nil {
			t.Fatal(res.Error)
		}
		wantValue(t, Must(session.Fork(t.Context(), "")), "require('fs').readFileSync('d/full').length", fmt.Sprint(8<<20))
	})
}

func TestOnWasmAnUploadMustFitBesideTmp(t *testing.T) {
	d := NewDaemon(t, "PLIMSOLL_MAX_DISK_BYTES=8MiB")
	d.Start()
	session := open(t, d, "k")
	Value(t, session, "require('fs').writeFileSync('/tmp/a', new Uint8Array(5 << 20))")
	var unread countedReads
	_, err := session.Upload(t.Context(), "a", &unread, 4<<20, sandbox.TransferOptions{})
	if Refused(t, err, sandbox.ReasonRequest, "limit of 8 MiB"); unread.reads > 0 {
		t.Error("a file with no room was read")
	}
}

func TestTheNamesOfAFile(t *testing.T) {
	const decomposed, composed = "re\u0301sume\u0301.csv", "résumé.csv"
	onEachProvider(t, func(t *testing.T, d *Daemon) {
		d.Start()
		ctx, session := t.Context(), open(t, d, "k")
		Must(session.WriteFiles(ctx, sandbox.File{Path: "/work/a", Content: []byte("1")}, sandbox.File{Path: decomposed, Content: []byte("2")}))
		Must(upload(t, session, "/mnt/data/d/"+decomposed, []byte("3")))
		wantValue(t, session, `var fs = require('fs'); fs.mkdirSync('/mnt/data/out', { recursive: true }); fs.writeFileSync('/mnt/data/out/b', '4');
			['/mnt/data/a', '`+composed+`', '/work/d/`+composed+`', 'out/b'].map((path) => fs.readFileSync(path)).join('')`, "'1234'")
		got := ""
		for _, path := range []string{"a", decomposed, "/work/d/" + composed, "/mnt/data/out/b"} {
			got += string(Must(session.ReadFile(ctx, path)))
		}
		if got != "1234" {
			t.Error("got", got)
		}
		for _, path := range []string{"/mnt/data", "/mnt/database", "/work/../etc/passwd", "/tmp/a"} {
			_, err := session.ReadFile(ctx, path)
			Refused(t, err, sandbox.ReasonRequest, "the path")
		}

		// Code that spells a name in decomposed form finds it so, and a later write keeps that spelling.
		req := JS("fs.readFileSync('e\u0301', 'utf8')")
		req.Files = []sandbox.File{{Path: "e\u0301", Content: []byte("old")}}
		if res := Must(session.Run(ctx, req)); res.Value != "'old'" || len(res.Files) > 0 {
			t.Error("got", res.Error, res.Files)
		}
		Must(session.WriteFiles(ctx, sandbox.File{Path: "e\u0301", Content: []byte("new")}))
		wantValue(t, session, req.Code, "'new'")

		// So does a name that another of the request's files has, and one in a folder that is there.
		req = JS("fs.readFileSync(fs.readFileSync('out/list', 'utf8'), 'utf8')")
		req.Files = []sandbox.File{{Path: "out/list", Content: []byte("out/e\u0301/a")}, {Path: "out/e\u0301/a", Content: []byte("listed")}}
		if res := Must(session.Run(ctx, req)); res.Value != "'listed'" {
			t.Error("got", res.Error)
		}
		Must(session.WriteFiles(ctx, sandbox.File{Path: "out/e\u0301/b"}))
		wantValue(t, session, "fs.readdirSync('out').length", "3")

		if _, err := session.RemoveFiles(ctx, "a", "out"); !errors.Is(err, sandbox.ErrFileNotFound) {
			t.Error("removing a folder gave", err)
		}
		Must(session.RemoveFiles(ctx, "/mnt/data/a", decomposed))
		wantValue(t, session, "fs.readdirSync('/mnt/data').length", "3")
	})
}

func TestFilesSentWithARequestAreChargedOnce(t *testing.T) {
	d := NewDaemon(t)
	d.Start()
	session, content := open(t, d, "k"), RandomBytes(1, 32<<20)
	Must(session.WriteFiles(t.Context(), sandbox.File{Path: "a", Content: content}))
	if stored := Must(session.Info(t.Context())).StoredBytes; stored>>20 != 32 {
		t.Error("the session is charged", stored)
	}
	Must(session.RemoveFiles(t.Context(), "a"))
	if req, _, err := session.CallAt(t.Context(), 1); err != nil || !bytes.Equal(req.Files[0].Content, content) {
		t.Error("the stored request lost its file:", err)
	}
}

func TestABrokenUploadGoesOnAndAnAbandonedOneIsSwept(t *testing.T) {
	d := NewDaemon(t)
	d.Start()
	content := RandomBytes(1, 10<<20)
	// begin sends one part, and gives up.
	begin := func(content []byte) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, err := open(t, d, "k").Upload(ctx, "a", bytes.NewReader(content), int64(len(content)), sandbox.TransferOptions{OnProgress: func(done, _ int64) {
			if done > 0 {
				cancel()
			}
		}})
		if err == nil {
			t.Fatal("the upload was not cut off")
		}
	}
	begin(content)
	d.Kill()
	d.Env = append(d.Env, "PLIMSOLL_UPLOAD_EXPIRY=3s")
	d.Start()
	session := open(t, d, "k")
	var reports []int64
	Must(session.Upload(t.Context(), "a", bytes.NewReader(content), int64(len(content)), sandbox.TransferOptions{OnProgress: func(done, _ int64) {
		reports = append(reports, done>>20)
	}}))
	if fmt.Sprint(reports) != "[4 8 10]" || !bytes.Equal(Must(session.ReadFile(t.Context(), "a")), content) {
		t.Error("the second upload went by these MiB:", reports)
	}

	before := Must(session.Info(t.Context())).StoredBytes
	begin(RandomBytes(2, 10<<20))
	Eventually(t, "the parts are swept", func() bool { return Must(session.Info(t.Context())).StoredBytes == before })
}

// changing is a file that is saved again after it has been hashed.
type changing struct {
	io.ReaderAt
	read int
}

func (c *changing) ReadAt(p []byte, offset int64) (int, error) {
	n, err := c.ReaderAt.ReadAt(p, offset)
	if c.read += n; c.read > 5<<20 {
		p[0]++
	}
	return n, err
}

func TestAFileThatChangesOnItsWayIsNoticed(t *testing.T) {
	d := NewDaemon(t)
	d.Start()
	ctx, session, content := t.Context(), open(t, d, "k"), RandomBytes(1, 5<<20)
	_, err := session.Upload(ctx, "a", &changing{ReaderAt: bytes.NewReader(content)}, 5<<20, sandbox.TransferOptions{})
	if Refused(t, err, sandbox.ReasonRequest, "does not match its hash"); Must(session.Info(ctx)).StoredBytes != 0 {
		t.Error("its parts were kept")
	}
	_, err = session.Run(ctx, sandbox.Request{FilesOnly: true, Upload: &sandbox.Upload{Path: "a", Size: 5 << 20, SHA256: record.Hash(content)}})
	if !errors.Is(err, sandbox.ErrUploadNotFound) {
		t.Error("writing what was not sent gave", err)
	}

	Must(upload(t, session, "a", content))
	_, err = session.Download(ctx, "a", io.Discard, sandbox.TransferOptions{OnProgress: func(int64, int64) {
		Value(t, session, "require('fs').appendFileSync('a', 'x')")
	}})
	if !errors.Is(err, sandbox.ErrFileChanged) {
		t.Error("got", err)
	}
	if read := Must(session.ReadRange(ctx, "a", 5<<20-1, 9)); string(read.Content) != string(content[5<<20-1:])+"x" || read.FileSize != 5<<20+1 {
		t.Errorf("the last range is %+v", read)
	}
}

func TestRemovingFilesFreesAFullQuota(t *testing.T) {
	d := NewDaemon(t, "PLIMSOLL_MAX_STORED_BYTES=1MiB")
	d.Start()
	session := open(t, d, "k")
	Value(t, session, "for (let i = 0; i < 64; i++) require('fs').appendFileSync('a', crypto.getRandomValues(new Uint8Array(1 << 15)))")
	_, err := upload(t, session, "b", []byte("b"))
	Refused(t, err, sandbox.ReasonCapacity, "storage limit")
	Must(session.RemoveFiles(t.Context(), "a"))
	Value(t, session, "1")
}

func TestOnlyTheChangedChunksOfADatabaseAreSaved(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, d *Daemon, b *boxes) {
		d.Start()
		session := open(t, d, "k")
		python := func(code string) sandbox.Result {
			res := Must(session.Run(t.Context(), sandbox.Request{Language: sandbox.LanguagePython, Code: code, Timeout: 5 * time.Minute}))
			if res.Error != nil {
				t.Fatal(res.Error)
			}
			return res
		}
		bytesRead := func() (bytes int) {
			_, after, _ := strings.Cut(string(Must(os.ReadFile(fmt.Sprintf("/proc/%d/io", d.PID())))), "rchar:")
			Must(fmt.Sscan(after, &bytes))
			return bytes
		}
		const connect = "import sqlite3; db = sqlite3.connect('a.db', isolation_level=None); "
		python(connect + "db.execute('create table t (v)'); [db.execute('insert into t values (randomblob(1 << 20))') for _ in range(30)]; 0")
		// The second box must know what the host has, though it has sent none of it.
		for rows := 31; rows <= 32; rows++ {
			python(connect)
			before := bytesRead()
			res := python("db.execute('insert into t values (1)'); db.execute('select count(*) from t').fetchone()[0]")
			if read := bytesRead() - before; res.Value != fmt.Sprint(rows) || len(res.Files) != 1 || read > 10<<20 {
				t.Errorf("got %s and %+v, and the daemon read %d bytes", res.Value, res.Files, read)
			}
			d.Stop()
			b.destroy()
			d.Start()
		}
	})
}
