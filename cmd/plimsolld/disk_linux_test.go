package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/client"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// mountState puts the daemon's folder on a tmpfs, if this process may mount one.
func mountState(t *testing.T, d *Daemon, options string) bool {
	t.Helper()
	Must(0, os.Mkdir(d.StateDir, 0o700))
	if err := unix.Mount("tmpfs", d.StateDir, "tmpfs", 0, "mode=700,"+options); err != nil {
		t.Log("no tmpfs:", err)
		return false
	}
	t.Cleanup(func() { Must(0, unix.Unmount(d.StateDir, unix.MNT_DETACH)) })
	return true
}

func TestAReadOnlyFolder(t *testing.T) {
	d := NewDaemon(t)
	mounted := mountState(t, d, "size=64m")
	if !mounted && os.Geteuid() == 0 {
		Skip(t, "root ignores a folder's mode, and may not mount one here")
	}
	protect := func(flags uintptr, mode os.FileMode) {
		if mounted {
			Must(0, unix.Mount("", d.StateDir, "", unix.MS_REMOUNT|unix.MS_BIND|flags, ""))
			return
		}
		for _, path := range append(Must(filepath.Glob(d.StateDir+"/*")), d.StateDir) {
			Must(0, os.Chmod(path, mode))
		}
	}
	withSession(t, d).Kill()
	func() {
		protect(unix.MS_RDONLY, 0o500)
		defer protect(0, 0o700)
		refusesToStart(t, d, "cannot be written to")
	}()
	d.Start()
	nothingLost(t, d)
}

// A limit on the size of files gives no warning beforehand, as a disk's quota gives none.
func TestWritesThatFailWithNoWarning(t *testing.T) {
	d := withSession(t, NewDaemon(t))
	fillDisk(t, d, func(bytes uint64) {
		var limit unix.Rlimit
		Must(0, unix.Prlimit(d.PID(), unix.RLIMIT_FSIZE, nil, &limit))
		limit.Cur = min(bytes, limit.Max)
		Must(0, unix.Prlimit(d.PID(), unix.RLIMIT_FSIZE, &limit, nil))
	})
}

// fillDisk runs out of room twice. It gets more while the daemon runs, and then after a kill.
func fillDisk(t *testing.T, d *Daemon, setRoom func(bytes uint64)) {
	session, acknowledged := open(t, d, "filler"), 0
	Value(t, session, "var kept = []")
	for round, crash := range []bool{false, true} {
		setRoom(uint64(round+1) * 4 << 20)
		// After the first failure, the cells are small, so that the last of the room goes too.
		for failures, size := 0, 20_000; failures < 5; {
			res, err := session.Run(t.Context(), JS(fmt.Sprintf("kept.push(Float64Array.from({ length: %d }, Math.random))", size)))
			if err == nil && res.Outcome == sandbox.OutcomeOK {
				if acknowledged++; res.Value != fmt.Sprint(acknowledged) || acknowledged > 5000 {
					t.Fatalf("cell %d gave %s", acknowledged, res.Value)
				}
				continue
			}
			if failures, size = failures+1, 1; err == nil {
				if res.Outcome != sandbox.OutcomeLost || !res.State.RolledBack {
					t.Fatalf("got %s with %+v", res.Outcome, res.State)
				}
				err = fmt.Errorf("lost: %s", res.Error.Message)
			}
			if t.Logf("after %d cells: %v", acknowledged, err); !strings.Contains(err.Error(), "the disk is full") {
				t.Error("that error does not name the cause")
			}
		}
		if crash {
			d.Kill()
			d.Start()
		}
		setRoom(64 << 20)
		if got := Value(t, session, "kept.length"); got != fmt.Sprint(acknowledged) || acknowledged == 0 {
			t.Fatalf("%s cells are kept, and %d were acknowledged", got, acknowledged)
		}
		nothingLost(t, d)
	}
	Must(open(t, d, "filler").Records(t.Context()))

	setRoom(1)
	_, err := session.Run(t.Context(), JS("1"))
	Refused(t, err, sandbox.ReasonEnvironment, "the disk is full")
	Eventually(t, "the daemon is not ready", func() bool { return !ready(t, d) })
	setRoom(64 << 20)
	Eventually(t, "the daemon is ready, with no call to show it", func() bool { return ready(t, d) })
}

// ready reports what /readyz says, and checks that gRPC's health check agrees.
func ready(t *testing.T, d *Daemon) bool {
	t.Helper()
	ask := func(method, path string) (int, string) {
		req := Must(http.NewRequestWithContext(t.Context(), method, d.URL+path, strings.NewReader("{}")))
		req.Header.Set("Content-Type", "application/json")
		req.Close = true
		res := Must(http.DefaultClient.Do(req)) //nolint:bodyclose // It is closed below.
		defer res.Body.Close()
		return res.StatusCode, string(Must(io.ReadAll(res.Body)))
	}
	var isReady bool
	Eventually(t, "both checks agree", func() bool {
		status, _ := ask(http.MethodGet, "/readyz")
		_, health := ask(http.MethodPost, "/grpc.health.v1.Health/Check")
		isReady = status == http.StatusOK
		return isReady != strings.Contains(health, "NOT_SERVING")
	})
	return isReady
}

func TestSessionsFillADiskAndServiceResumesWhenTheyEnd(t *testing.T) {
	for name, c := range map[string]struct{ otherProgram, restart, expire bool }{
		"closed": {},
		"closed, after another program took the rest": {otherProgram: true},
		"closed, after a restart with no room at all": {otherProgram: true, restart: true},
		"expired": {otherProgram: true, restart: true, expire: true},
	} {
		t.Run(name, func(t *testing.T) {
			d := NewDaemon(t)
			if !mountState(t, d, "size=200m") {
				Skip(t, "this process may not mount a small disk")
			}
			d.Start()
			ids := fillWithSessions(t, d)
			Eventually(t, "the daemon is not ready", func() bool { return !ready(t, d) })
			if c.restart {
				d.Stop()
			}
			if c.otherProgram {
				if err := os.WriteFile(d.StateDir+"/other", make([]byte, 100<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
					t.Fatal("the disk did not fill:", err)
				}
			}
			if c.expire {
				d.Env = append(d.Env, "PLIMSOLL_SESSION_EXPIRY=2s")
			}
			if c.restart {
				d.Start()
			}
			for i := 0; i < len(ids) && !c.expire; i++ {
				Must(0, d.Client().DeleteSession(t.Context(), ids[i]))
			}
			Eventually(t, "the daemon is ready", func() bool { return ready(t, d) })
			if again := fillWithSessions(t, d); len(again) < len(ids)/2 && !c.expire {
				t.Errorf("%d sessions fitted at first, and now %d", len(ids), len(again))
			}
		})
	}
}

// fillWithSessions stores 10 MiB in each new session until one is refused for want of room, and returns their IDs.
func fillWithSessions(t *testing.T, d *Daemon) (ids []string) {
	t.Helper()
	for len(ids) < 30 {
		session, err := d.Client().OpenSession(t.Context(), client.SessionOptions{})
		if err == nil {
			ids = append(ids, session.ID())
			var res sandbox.Result
			res, err = session.Run(t.Context(), JS(`const block = new Uint8Array(65536);
for (let i = 0; i < 160; i++) require("fs").appendFileSync("noise", crypto.getRandomValues(block))`))
			if err == nil && res.Outcome != sandbox.OutcomeOK {
				t.Fatal(res.Outcome, res.Error)
			}
		}
		if err != nil {
			Refused(t, err, sandbox.ReasonEnvironment, "the disk is full")
			break
		}
	}
	return ids
}

func TestAStoreIsNotEncryptedWithoutRoomToFinish(t *testing.T) {
	d := NewDaemon(t)
	if !mountState(t, d, "size=120m") {
		Skip(t, "this process may not mount a small disk")
	}
	withSession(t, d)
	Must(upload(t, open(t, d, "large"), "large", RandomBytes(1, 40<<20)))
	d.Stop()
	withoutKey := d.Env
	// The rebuild must not need the system's temporary folder, which here cannot even hold one page.
	tiny := NewDaemon(t)
	mountState(t, tiny, "size=4k")
	d.Env = append(slices.Clone(withoutKey), "PLIMSOLL_ENCRYPTION_KEY_FILE="+NewKeyFile(t), "TMPDIR="+tiny.StateDir)
	withKey := d.Env
	if err := d.TryStart(); !strings.Contains(fmt.Sprint(err), "of free disk") {
		t.Fatal("got", err)
	}
	d.Env = withoutKey
	d.Start()
	nothingLost(t, d)
	d.Stop()

	Must(0, unix.Mount("", d.StateDir, "", unix.MS_REMOUNT, "size=200m"))
	d.Env = withKey
	d.Start()
	nothingLost(t, d)
}
