//go:build linux

package docker_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/testkit"
)

const fakeRunsc = "#!/bin/sh\necho runsc version test\n"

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
	for _, pattern := range []string{"*", "*/*"} {
		for _, name := range Must(fs.Glob(os.DirFS(m.dir), pattern)) {
			if data, err := os.ReadFile(m.path(name)); err == nil {
				files[name] = string(data)
			}
		}
	}
	return files
}

func (m machine) checksum() string {
	return fmt.Sprintf("--sha256 %x", sha256.Sum256([]byte(m.files()["release"])))
}

func (m machine) install(options string) (string, error) {
	args := strings.Fields("--file release --bin-dir bin --config etc/daemon.json " + options)
	cmd := exec.CommandContext(m.Context(), Must(filepath.Abs("install-gvisor.sh")), args...)
	cmd.Dir = m.dir
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// mustInstall checks the binary and its registration, and returns the configuration without white space.
func (m machine) mustInstall() string {
	m.Helper()
	if out, err := m.install(m.checksum()); err != nil || !strings.Contains(out, "systemctl reload docker") {
		m.Fatalf("%v: %s", err, out)
	}
	files := m.files()
	if files["bin/runsc"] != fakeRunsc {
		m.Errorf("installed %q", files["bin/runsc"])
	}
	config := strings.Join(strings.Fields(files["etc/daemon.json"]), "")
	if want := fmt.Sprintf(`"runsc":{"path":%q,"runtimeArgs":["--network=none"]}`, m.path("bin/runsc")); !strings.Contains(config, want) {
		m.Errorf("%s lacks %s", config, want)
	}
	return config
}

func TestInstallKeepsTheRestOfTheConfiguration(t *testing.T) {
	const rest = `{"default-ulimits":{"core":{"Hard":9223372036854775807}},"runtimes":{"other":{"path":"/other"},`
	const old = rest + `"runsc":{"path":"/old","runtimeArgs":["--network=host"]}}}`
	m := newMachine(t)
	m.write("etc/daemon.json", old, 0o640)

	if config := m.mustInstall(); !strings.HasPrefix(config, rest) {
		t.Errorf("the configuration became %s", config)
	}
	if mode := Must(os.Stat(m.path("etc/daemon.json"))).Mode(); mode != 0o640 {
		t.Errorf("its mode became %v", mode)
	}
	first := m.files()
	if backups := Must(fs.Glob(os.DirFS(m.dir), "etc/*.backup-*")); len(backups) != 1 || first[backups[0]] != old {
		t.Errorf("want one backup of the old file: %q", first)
	}

	m.mustInstall()
	if second := m.files(); !maps.Equal(first, second) {
		t.Errorf("a second run changed %q to %q", first, second)
	}
}

func TestInstallFromAPackageWithNoConfiguration(t *testing.T) {
	m := newMachine(t)
	if _, err := exec.LookPath("dpkg-deb"); err != nil {
		Skip(t, "needs dpkg-deb")
	}
	m.write("deb/usr/bin/runsc", fakeRunsc, 0o755)
	m.write("deb/DEBIAN/control", "Package: runsc\nVersion: 1\nArchitecture: all\n", 0o644)
	if out, err := exec.CommandContext(t.Context(), "dpkg-deb", "--nocheck", "-b", m.path("deb"), m.path("release")).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	m.mustInstall()
}

func TestARefusedInstallChangesNothing(t *testing.T) {
	for name, c := range map[string]struct{ file, text, options, want string }{
		"wrong checksum":     {"release", fakeRunsc, "--sha256 " + strings.Repeat("0", 64), "wrong checksum"},
		"not the pinned one": {"release", fakeRunsc, "--file release", "wrong checksum"},
		"another program":    {"release", "#!/bin/sh\necho runc version 1\n", "", "not a runsc"},
		"broken JSON":        {"etc/daemon.json", `{"debug": true,}`, "", "not valid JSON"},
		"not an object":      {"etc/daemon.json", `[]`, "", "must be objects"},
		"a repeated key":     {"etc/daemon.json", `{"runtimes": {}, "runtimes": {}}`, "", "appears twice"},
		"an unknown option":  {"release", fakeRunsc, "--force", "unknown option"},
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
