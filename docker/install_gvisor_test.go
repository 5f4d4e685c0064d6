//go:build linux

package docker_test

import (
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
)

const (
	fakeRunsc = "#!/bin/sh\necho runsc version test\n"
	// brokenRunsc gives its version, and cannot start a sandbox.
	brokenRunsc = "#!/bin/sh\n[ \"$1\" = --version ] && echo runsc version test\n"
)

// machine is a directory that holds a release file, and everything that the installer may write.
type machine struct {
	*testing.T
	dir string
}

func newMachine(t *testing.T) machine {
	if _, err := exec.LookPath("python3"); err != nil {
		Skip(t, "the installer needs python3")
	}
	m := machine{t, Must(filepath.EvalSymlinks(t.TempDir()))}
	m.write("release", fakeRunsc, 0o644)
	return m
}

func (m machine) path(name string) string { return filepath.Join(m.dir, name) }

func (m machine) write(name, text string, mode fs.FileMode) {
	m.Helper()
	if err := os.MkdirAll(filepath.Dir(m.path(name)), 0o755); err != nil {
		m.Fatal(err)
	}
	if err := os.WriteFile(m.path(name), []byte(text), mode); err != nil {
		m.Fatal(err)
	}
}

func (m machine) files() map[string]string {
	files := map[string]string{}
	for _, pattern := range []string{"*", "*/*", "*/*/*/*", "*/*/*/*/*"} {
		for _, name := range Must(fs.Glob(os.DirFS(m.dir), pattern)) {
			if data, err := os.ReadFile(m.path(name)); err == nil {
				files[name] = string(data)
			}
		}
	}
	return files
}

func (m machine) checksum() string {
	return fmt.Sprintf("--file release --sha256 %x", sha256.Sum256([]byte(m.files()["release"])))
}

func (m machine) run(program string, args ...string) (string, error) {
	cmd := exec.CommandContext(m.Context(), program, args...)
	cmd.Dir = m.dir
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (m machine) mustRun(program string, args ...string) string {
	m.Helper()
	out, err := m.run(program, args...)
	if err != nil {
		m.Fatalf("%s: %v: %s", program, err, out)
	}
	return out
}

func (m machine) install(options string) (string, error) {
	return m.run(Must(filepath.Abs("install-gvisor.sh")), strings.Fields("--bin-dir bin --config etc/daemon.json "+options)...)
}

// mustInstall returns the configuration without white space.
func (m machine) mustInstall(options string) string {
	m.Helper()
	out, err := m.install(options)
	if err != nil || !strings.Contains(out, "systemctl reload docker") || strings.Contains(out, "warning") {
		m.Fatalf("%v: %s", err, out)
	}
	return strings.Join(strings.Fields(m.files()["etc/daemon.json"]), "")
}

// besideRunsc reads a file from where the installed runsc would look for it.
func (m machine) besideRunsc(name string) string {
	program := Must(filepath.EvalSymlinks(m.path("bin/runsc")))
	data, _ := os.ReadFile(filepath.Join(filepath.Dir(program), name))
	return string(data)
}

func TestInstallKeepsTheRestOfTheConfiguration(t *testing.T) {
	const rest = `{"default-ulimits":{"core":{"Hard":9223372036854775807}},"runtimes":{"other":{"path":"/other"},`
	const old = rest + `"runsc":{"path":"/old","runtimeArgs":["--platform=kvm"]}}}`
	m := newMachine(t)
	m.write("etc/daemon.json", old, 0o640)
	m.write("bin/runsc", "the old one", 0o755)

	want := strings.Replace(old, "/old", m.path("bin/runsc"), 1)
	if config := m.mustInstall(m.checksum()); config != want || m.files()["bin/runsc"] != fakeRunsc {
		t.Errorf("the configuration became %s", config)
	}
	if mode := Must(os.Stat(m.path("etc/daemon.json"))).Mode(); mode != 0o640 {
		t.Errorf("its mode became %v", mode)
	}
	first := m.files()
	backups := Must(fs.Glob(os.DirFS(m.dir), "*/*.backup-*"))
	if len(backups) != 2 || first[backups[0]] != "the old one" || first[backups[1]] != old {
		t.Errorf("want a backup of each old file: %q", first)
	}

	m.mustInstall(m.checksum())
	if second := m.files(); !maps.Equal(first, second) {
		t.Errorf("a second run changed %q to %q", first, second)
	}
}

func TestInstallLeavesAShimsEntryAlone(t *testing.T) {
	const old = `{"runtimes":{"runsc":{"runtimeType":"io.containerd.runsc.v1"}}}`
	m := newMachine(t)
	m.write("etc/daemon.json", old, 0o644)
	if config := m.mustInstall(m.checksum()); config != old {
		t.Error("the configuration became", config)
	}
}

func TestInstallAnOfficialRelease(t *testing.T) {
	for name, pack := range map[string][]string{
		"tarball": {"tar", "-cjf", "release", "-C", "tree/usr/bin", "runsc", "gvisor-bin", "containerd-shim-runsc-v1"},
		"deb":     {"dpkg-deb", "--nocheck", "-b", "tree", "release"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			if _, err := exec.LookPath(pack[0]); err != nil {
				Skip(t, "needs "+pack[0])
			}
			m.useContainerd("v2.1.5")
			m.write("tree/DEBIAN/control", "Package: runsc\nVersion: 1\nArchitecture: all\n", 0o644)
			m.write("tree/usr/bin/runsc", fakeRunsc, 0o755)
			// The second release replaces the first, whose runsc is the same.
			for _, version := range []string{"one", "two"} {
				m.write("tree/usr/bin/gvisor-bin/gvisor_sentry", version, 0o755)
				m.write("tree/usr/bin/containerd-shim-runsc-v1", "#!/bin/true\n"+version, 0o755)
				m.mustRun(pack[0], pack[1:]...)
				m.write("release.sha512", fmt.Sprintf("%X  gvisor.tar.bz2\r\n", sha512.Sum512([]byte(m.files()["release"]))), 0o644)

				config := m.mustInstall("--file release")
				if want := fmt.Sprintf(`"runsc":{"path":%q,"runtimeArgs":["--network=none"]}`, m.path("bin/runsc")); !strings.Contains(config, want) {
					t.Errorf("%s lacks %s", config, want)
				}
				sentry := m.besideRunsc("gvisor-bin/gvisor_sentry")
				shim := m.files()["bin/containerd-shim-runsc-v1"]
				if sentry != version || !strings.HasSuffix(shim, version) {
					t.Errorf("release %s has the sentry %q and the shim %q", version, sentry, shim)
				}
			}
		})
	}
}

func (m machine) useContainerd(version string) {
	m.write("path/containerd", "#!/bin/sh\necho containerd github.com/containerd/containerd "+version+" abc\n", 0o755)
	m.Setenv("PATH", m.path("path")+":"+os.Getenv("PATH"))
}

func TestAShimIsNotReplacedByOneThatContainerdCannotUse(t *testing.T) {
	m := newMachine(t)
	m.useContainerd("1.7.24~ds1")
	m.write("tree/runsc", fakeRunsc, 0o755)
	m.write("tree/containerd-shim-runsc-v1", "#!/bin/true\n", 0o755)
	m.mustRun("tar", "-cf", "release", "-C", "tree", ".")
	m.write("path/containerd-shim-runsc-v1", "the one that works", 0o755)
	before := m.files()
	if out, err := m.install(m.checksum()); err == nil || !strings.Contains(out, "needs containerd 2") || !maps.Equal(before, m.files()) {
		t.Errorf("got %v: %s", err, out)
	}

	// Where no shim is in use, runsc alone is installed.
	Must(0, os.Remove(m.path("path/containerd-shim-runsc-v1")))
	m.mustInstall(m.checksum())
	if _, linked := m.files()["bin/containerd-shim-runsc-v1"]; linked {
		t.Error("the shim was put on the path")
	}
}

// This is the real gVisor, and it replaces an install, so the installer must start a sandbox on it.
func TestInstallThePinnedRelease(t *testing.T) {
	DockerHost(t) // The test engine has built it.
	m := newMachine(t)
	Must(0, os.Chmod(filepath.Dir(m.dir), 0o755))
	m.mustInstall(m.checksum())
	m.mustInstall("")
	if version := m.mustRun(m.path("bin/runsc"), "--version"); !strings.Contains(version, PinnedGVisor(t)) {
		t.Error("installed", version)
	}

	// Its runsc alone would start nothing.
	m.write("release", m.files()["bin/runsc"], 0o644)
	if out, err := m.install(m.checksum()); err == nil || !strings.Contains(out, "needs the helpers in gvisor-bin/") {
		t.Errorf("a lone runsc gave %v: %s", err, out)
	}
}

func TestATrialThatFailsIsAWarningWhereNothingCanBreak(t *testing.T) {
	m := newMachine(t)
	m.write("release", brokenRunsc, 0o644)
	if out, err := m.install(m.checksum()); err != nil || !strings.Contains(out, "could not start a sandbox") {
		t.Errorf("%v: %s", err, out)
	}
	m.write("release", brokenRunsc+"\n", 0o644)
	m.mustInstall(m.checksum() + " --skip-trial")
}

func TestARefusedInstallChangesNothing(t *testing.T) {
	for name, c := range map[string]struct{ file, text, options, want string }{
		"wrong SHA-256":            {"release", fakeRunsc, "--file release --sha256 " + strings.Repeat("0", 64), "wrong checksum"},
		"wrong SHA-512":            {"release", fakeRunsc, "--file release --sha512 " + strings.Repeat("0", 128), "wrong checksum"},
		"wrong published checksum": {"release.sha512", strings.Repeat("0", 128), "--file release", "wrong checksum"},
		"an error page for a sum":  {"release.sha512", "<Error>NoSuchKey</Error>", "--file release", "holds no SHA-512"},
		"no checksum":              {"release", fakeRunsc, "--file release", "no checksum"},
		"another program":          {"release", "#!/bin/sh\necho runc version 1\n", "", "not a runsc"},
		"an error page":            {"release", "<Error>NoSuchKey</Error>", "", "not a program, a .deb, or a tarball"},
		"no sandbox starts":        {"release", brokenRunsc, "", "cannot start a sandbox"},
		"broken JSON":              {"etc/daemon.json", `{"debug": true,}`, "", "not valid JSON"},
		"not an object":            {"etc/daemon.json", `[]`, "", "must be objects"},
		"a repeated key":           {"etc/daemon.json", `{"runtimes": {}, "runtimes": {}}`, "", "appears twice"},
		"an unknown option":        {"release", fakeRunsc, "--force", "unknown option"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.write("bin/runsc", "the old one", 0o755)
			m.write("etc/daemon.json", "{}", 0o644)
			m.write(c.file, c.text, 0o644)
			if c.options == "" {
				c.options = m.checksum()
			}
			before := m.files()
			if out, err := m.install(c.options); err == nil || !strings.Contains(out, c.want) {
				t.Errorf("want a failure that says %q, got %v: %s", c.want, err, out)
			}
			if after := m.files(); !maps.Equal(before, after) {
				t.Errorf("%q became %q", before, after)
			}
		})
	}
}
