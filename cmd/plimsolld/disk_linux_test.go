package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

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

func TestAFullDisk(t *testing.T) {
	t.Run("file size limit", func(t *testing.T) {
		d := withSession(t, NewDaemon(t))
		fillDisk(t, d, func(bytes uint64) {
			var limit unix.Rlimit
			Must(0, unix.Prlimit(d.PID(), unix.RLIMIT_FSIZE, nil, &limit))
			limit.Cur = min(bytes, limit.Max)
			Must(0, unix.Prlimit(d.PID(), unix.RLIMIT_FSIZE, &limit, nil))
		})
	})
	// The limit gives another error number than a disk does, but needs no privilege.
	if d := NewDaemon(t); mountState(t, d, "size=64m") {
		fillDisk(t, withSession(t, d), func(bytes uint64) {
			Must(0, unix.Mount("", d.StateDir, "", unix.MS_REMOUNT, fmt.Sprint("size=", bytes)))
		})
	}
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
			// A file size limit ends with its process. A disk stays full, and may prevent a start.
			d.Kill()
			if err := d.TryStart(); err != nil {
				if !strings.Contains(err.Error(), "the disk is full") {
					t.Error(err)
				}
				setRoom(64 << 20)
				d.Start()
			}
		}
		setRoom(64 << 20)
		if got := Value(t, session, "kept.length"); got != fmt.Sprint(acknowledged) || acknowledged == 0 {
			t.Fatalf("%s cells are kept, and %d were acknowledged", got, acknowledged)
		}
		nothingLost(t, d)
	}
	Must(open(t, d, "filler").Records(t.Context()))
}
