package testkit

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A Systemd is a real service manager that only one test uses. It is systemd's manager for a user, run as root, so
// it needs no machine that was booted with systemd, and does not touch one that was. It knows no unit but the
// test's.
type Systemd struct {
	// Bin is a folder for the front of PATH, whose systemctl talks to this manager. There is no journal, so its
	// journalctl prints what the service has logged since it last started.
	Bin string

	tb testing.TB
}

// NewSystemd starts a manager for one service, which is stopped when the test ends. It calls [Skip] if it cannot.
func NewSystemd(tb testing.TB, service string) *Systemd {
	tb.Helper()
	const manager = "/lib/systemd/systemd"
	if _, err := os.Stat(manager); err != nil || os.Geteuid() != 0 {
		Skip(tb, "this needs root and Debian's package systemd")
	}
	// The path of the manager's socket has to be short.
	dir := Must(os.MkdirTemp("", "plimsoll-systemd"))
	units := filepath.Join(dir, "config/systemd/user")
	log := filepath.Join(dir, "log")
	write := func(path, text string, mode fs.FileMode) {
		Must(0, os.MkdirAll(filepath.Dir(path), 0o700))
		Must(0, os.WriteFile(path, []byte(text), mode))
	}
	write(filepath.Join(units, "default.target"), "[Unit]\n", 0o600)
	write(filepath.Join(units, "basic.target"), "[Unit]\n", 0o600)
	// A service of the system's manager starts in / and has no home folder.
	const asSystemService = "WorkingDirectory=/\nUnsetEnvironment=HOME XDG_CONFIG_HOME XDG_RUNTIME_DIR\n"
	write(filepath.Join(units, service+".d/test.conf"), "[Service]\n"+asSystemService+"StandardOutput=truncate:"+log+"\n", 0o600)
	write(log, "", 0o600)
	groups := newTrackingCgroups(filepath.Base(dir))
	tb.Cleanup(func() {
		for _, group := range groups {
			removeCgroupTree(tb, group)
		}
		tb.Logf("the log of %s:\n%s", service, Must(os.ReadFile(log)))
		Must(0, os.RemoveAll(dir))
	})

	// The manager takes over the cgroup that it starts in, and wants to see a /run that systemd has made.
	const start = `for group; do echo $$ >"$group/cgroup.procs"; done
mount -t tmpfs tmpfs /run
mkdir -p /run/systemd/system
exec ` + manager + ` --user`
	cmd := exec.CommandContext(context.Background(), "unshare", append([]string{"--mount", "sh", "-ec", start, "sh"}, groups...)...)
	env := []string{"PATH=/usr/bin:/bin", "HOME=" + dir, "XDG_RUNTIME_DIR=" + dir, "XDG_CONFIG_HOME=" + dir + "/config", "SYSTEMD_UNIT_PATH=" + units}
	cmd.Env = env
	background(tb, cmd)

	s := &Systemd{Bin: filepath.Join(dir, "bin"), tb: tb}
	systemctl := fmt.Sprintf(`env -i %s nsenter --target %d --mount systemctl --user "$@"`, strings.Join(env, " "), cmd.Process.Pid)
	write(filepath.Join(s.Bin, "systemctl"), "#!/bin/sh\nexec /usr/bin/"+systemctl+"\n", 0o700)
	write(filepath.Join(s.Bin, "journalctl"), "#!/bin/sh\nexec /bin/cat "+log+"\n", 0o700)
	Eventually(tb, "systemd answers", func() bool { return s.command("show", "--property=Version").Run() == nil })
	tb.Cleanup(func() { s.Stop(service) })
	return s
}

// Stop stops a service and waits for it, if it has been installed.
func (s *Systemd) Stop(service string) { _ = s.command("stop", service).Run() }

func (s *Systemd) command(args ...string) *exec.Cmd {
	return exec.CommandContext(context.Background(), filepath.Join(s.Bin, "systemctl"), args...)
}

// Systemctl runs that command and returns what it prints. The test ends if it fails.
func (s *Systemd) Systemctl(args ...string) string {
	s.tb.Helper()
	output, err := s.command(args...).CombinedOutput()
	if err != nil {
		s.tb.Fatalf("systemctl %s: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// newTrackingCgroups makes a cgroup in each hierarchy by which systemd may keep track of processes.
func newTrackingCgroups(name string) (groups []string) {
	for _, hierarchy := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified", "/sys/fs/cgroup/systemd"} {
		if _, err := os.Stat(filepath.Join(hierarchy, "cgroup.procs")); err == nil {
			groups = append(groups, filepath.Join(hierarchy, name))
			Must(0, os.Mkdir(filepath.Join(hierarchy, name), 0o755))
		}
	}
	return groups
}

// removeCgroupTree waits for the processes in a cgroup and beneath it to end.
func removeCgroupTree(tb testing.TB, top string) {
	Eventually(tb, top+" is gone", func() bool {
		var groups []string
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				groups = append(groups, path)
			}
			return nil
		})
		for _, group := range slices.Backward(groups) {
			_ = os.Remove(group)
		}
		return len(groups) == 0
	})
}
