//go:build outside && linux

package outside

import (
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/callers"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/envfile"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A server is a scratch root, with a systemd and a certificate authority of its own.
type server struct {
	t       *testing.T
	root    string
	built   *GVisorCache // It has what `make gvisor` built.
	boxes   *GVisorCache // It is the installation's.
	systemd *Systemd
	pebble  *Pebble
	// path is setup's PATH. Like an empty server's, it has no tool for building.
	path string
}

func newServer(t *testing.T) *server {
	s := &server{t: t, built: NewGVisorCache(t), root: t.TempDir(), pebble: NewPebble(t, 90*24*3600)}
	s.systemd = NewSystemd(t, "plimsoll.service")
	s.boxes = WatchGVisorCache(t, s.file("var/lib/plimsoll/cache"))
	// The daemon must stop before its boxes are killed, and those must end before the manager's cgroup can go.
	t.Cleanup(func() { s.systemd.Stop("plimsoll.service") })
	s.path = s.systemd.Bin
	return s
}

func (s *server) file(name string) string { return filepath.Join(s.root, name) }

func (s *server) write(name, text string) {
	Must(0, os.MkdirAll(filepath.Dir(s.file(name)), 0o700))
	Must(0, os.WriteFile(s.file(name), []byte(text), 0o600))
}

func (s *server) read(name string) string { return string(Must(os.ReadFile(s.file(name)))) }

// firstFlags are those of a first run. They name the test's authority, so no other is ever contacted.
func (s *server) firstFlags(more ...string) []string {
	return append([]string{
		"--domain", "localhost", "--listen", s.pebble.Addr,
		"--acme-url", s.pebble.URL, "--acme-ca-file", s.pebble.CAFile, "--ca-file", s.pebble.RootFile,
	}, more...)
}

// trySetup runs the plimsoll that is in a folder, and returns the variables that it prints.
func (s *server) trySetup(folder string, flags ...string) (variables map[string]string, progress string, err error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(s.t.Context(), filepath.Join(folder, "plimsoll"), append([]string{"setup", "--root", s.root}, flags...)...)
	cmd.Env = []string{"PATH=" + s.path}
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	s.t.Logf("$ %s\n%s%s", cmd, &stderr, stdout)
	return Must(envfile.Parse(string(stdout))), stderr.String(), err
}

func (s *server) setup(folder string, flags ...string) map[string]string {
	s.t.Helper()
	variables, _, err := s.trySetup(folder, flags...)
	if err != nil {
		s.t.Fatal("setup failed:", err)
	}
	return variables
}

// fails checks that setup fails, and that it says each of the words.
func (s *server) fails(folder string, flags []string, words ...string) {
	s.t.Helper()
	variables, progress, err := s.trySetup(folder, flags...)
	if err == nil || len(variables) > 0 {
		s.t.Fatal("setup should have failed, with no variables")
	}
	for _, want := range words {
		if !strings.Contains(progress, want) {
			s.t.Errorf("setup did not say %q", want)
		}
	}
}

// files returns the name and the content of every file, for a root that holds nothing large.
func (s *server) files() (listing string) {
	Must(0, filepath.WalkDir(s.root, func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path) // A folder has none.
		listing += path + " " + record.Hash(content) + "\n"
		return err
	}))
	return listing
}

// releaseArchive unpacks the archive that has only the programs.
func releaseArchive(t *testing.T) string {
	dir := t.TempDir()
	output(t, "tar", "-xzf", "dist/plimsoll-linux-"+runtime.GOARCH+".tar.gz", "-C", dir, "--strip-components", "1")
	return dir
}

// nextParts turns the test's copy of the parts into other ones that work the same, as a new release's would be.
func (s *server) nextParts() (digest string) {
	image := s.built.Path("next")
	file := Must(os.Create(image))
	current := Must(os.Open(s.built.Path("links/rootfs")))
	defer current.Close()
	Must(io.Copy(file, current))
	Must(file.Write(make([]byte, 4096)))
	Must(0, file.Close())
	id := strings.Fields(output(s.t, "openssl", "dgst", "-sha256", "-r", image))[0]
	Must(0, os.Rename(image, s.built.Path("rootfs", id+".erofs")))
	Must(0, os.Remove(s.built.Path("links/rootfs")))
	Must(0, os.Symlink("../rootfs/"+id+".erofs", s.built.Path("links/rootfs")))
	Must(0, os.WriteFile(s.built.Path("links/runsc/gvisor-bin/new-helper"), nil, 0o700))
	return "sha256:" + id
}

func TestSetupInstallsAndUpgrades(t *testing.T) {
	s := newServer(t)
	archive := t.TempDir()
	output(t, "deploy/server-archive.sh", archive)
	s.write("usr/local/bin/plimsoll-attest", "mine")

	// A first run whose port the authority cannot reach says so, and the next one finishes its work.
	s.fails(archive, s.firstFlags("--listen", Loopback(FreePort(t)), "--caller", "analyst"), "the authority gave no certificate", "Failed to connect to "+s.pebble.Addr)
	variables := s.setup(archive, s.firstFlags("--email", "o'neil$HOME@example.com")...)
	url, token := variables["PLIMSOLL_URL"], variables["PLIMSOLL_TOKEN"]

	check := exec.CommandContext(t.Context(), "npm", "--prefix", filepath.Join(root, "starter"), "run", "--silent", "check")
	check.Env = append(os.Environ(), "PLIMSOLL_URL="+url, "PLIMSOLL_TOKEN="+token, "NODE_EXTRA_CA_CERTS="+s.pebble.RootFile)
	checked, err := check.CombinedOutput()
	t.Logf("check-sandbox at %s: %s", url, checked)
	if err != nil || !strings.HasPrefix(url, "https://") || !strings.Contains(string(checked), `"sharedInterpreter":true,"isolation":"kernel"`) {
		t.Fatal("check-sandbox did not pass:", err)
	}
	// A setting that systemd does not know gives only a warning.
	verify := exec.CommandContext(t.Context(), "systemd-analyze", "verify", s.file("etc/systemd/system/plimsoll.service"))
	if said, err := verify.CombinedOutput(); err != nil || strings.Contains(string(said), "plimsoll") {
		t.Errorf("systemd-analyze verify: %v\n%s", err, said)
	}

	daemon := Must(client.New(client.Config{URL: url, Token: token, CAFile: s.pebble.RootFile, Reconnect: 5 * time.Minute}))
	defer daemon.Close()
	session := Must(daemon.OpenSession(t.Context(), client.SessionOptions{Key: "chat"}))
	before := Must(session.Run(t.Context(), Python("x = 40")))
	s.systemd.Stop("plimsoll.service")
	if !s.boxes.Running() {
		t.Error("the session's box did not outlive the service")
	}
	left := s.boxes.Work()
	// The next daemon has another mount namespace, and must still attach to the box and checkpoint it.
	s.systemd.Systemctl("start", "plimsoll")
	Must(session.Run(t.Context(), Python("x += 1")))
	s.systemd.Stop("plimsoll.service")
	if !s.hasAnyBoxOf(left) {
		t.Error("the next daemon did not keep the session's box")
	}
	s.boxes.KillBoxes()

	// With its box gone, the session can come back only from its checkpoint, on the old runsc and image.
	const mine = "PLIMSOLL_RUNS_PER_SECOND = 77\r\nA=1 # more\nB=\"x \\\" \\$y \\n\"\nC='a\\b'\nD=a\\ \"b\" \n"
	s.write(settings.OperatorFile, mine)
	s.write("etc/plimsoll/grants.yaml", "grants: {} # mine\n")
	myCallers := "# mine\n" + s.read("etc/plimsoll/callers.yaml")
	s.write("etc/plimsoll/callers.yaml", myCallers)
	next := s.nextParts()
	variables = s.setup(releaseArchive(t), "--parts", s.built.Dir)
	if len(variables) != 1 || variables["PLIMSOLL_URL"] != url {
		t.Errorf("the upgrade printed %q", variables)
	}
	woken := Must(session.Run(t.Context(), Python("x + 1")))
	if woken.Value != "42" || digestOf(woken) != digestOf(before) {
		t.Errorf("the sleeping session gave %q on %s, with the error %+v", woken.Value, digestOf(woken), woken.Error)
	}
	if fresh := Must(daemon.Sandbox.Run(t.Context(), Python("1"))); digestOf(fresh) != next {
		t.Errorf("a new box has %s, want %s", digestOf(fresh), next)
	}
	Eventually(t, "the old boxes' folders are gone", func() bool { return !s.hasAnyBoxOf(left) })
	if builds := Must(os.ReadDir(s.boxes.Path("runsc"))); len(builds) != 2 {
		t.Errorf("the cache has the runsc builds %v, want the old and the new", builds)
	}

	installed := Must(settings.FromInstallation(s.root))
	if !installed.Hardened || installed.GVisor.Image != next || installed.RunsPerSecond != 77 || installed.ACME.Email != "o'neil$HOME@example.com" {
		t.Errorf("the settings are %+v", installed)
	}
	if s.read("etc/plimsoll/callers.yaml") != myCallers || s.read(settings.OperatorFile) != mine || s.read("etc/plimsoll/grants.yaml") != "grants: {} # mine\n" || s.read("usr/local/bin/plimsoll-attest") != "mine" {
		t.Error("one of the operator's files was overwritten")
	}
	if listed := Must(callers.Read(installed.CallersFile)).Callers; len(listed) != 1 || listed["analyst"].MinimumIsolation != sandbox.IsolationKernel {
		t.Errorf("the callers are %v", listed)
	}
	s.checkSystemdReadsWhatWeRead()

	// A runsc that does not work never becomes the daemon's.
	Must(0, os.WriteFile(s.file("broken"), []byte("#!/bin/sh\nexit 1\n"), 0o700))
	working := Must(os.Readlink(s.boxes.Path("links/runsc")))
	s.fails(s.file("usr/local/bin"), []string{"--runsc", s.file("broken")}, "these parts do not work")
	if Must(os.Readlink(s.boxes.Path("links/runsc"))) != working || Must(daemon.Sandbox.Run(t.Context(), Python("1"))).Value != "1" {
		t.Error("the daemon has been harmed")
	}

	// The installed program finds its own parts, and knows the port for the running daemon's. A daemon that then
	// cannot start has its reason shown.
	s.write(settings.OperatorFile, "PLIMSOLL_DATABASE_URL=host="+s.file("absent")+"\n")
	s.fails(s.file("usr/local/bin"), nil, "the daemon has stopped", "PLIMSOLL_DATABASE_URL: ")
}

func (s *server) hasAnyBoxOf(names []string) bool {
	return slices.ContainsFunc(s.boxes.Work(), func(name string) bool { return slices.Contains(names, name) })
}

func digestOf(result sandbox.Result) string { return result.Evidence.Digest }

func (s *server) checkSystemdReadsWhatWeRead() {
	pid := s.systemd.Systemctl("show", "--property=MainPID", "--value", "plimsoll")
	environ := "\x00" + string(Must(os.ReadFile("/proc/"+pid+"/environ")))
	for name, value := range Must(envfile.Parse(s.read(settings.SetupFile) + s.read(settings.OperatorFile))) {
		if !strings.Contains(environ, "\x00"+name+"="+value+"\x00") {
			s.t.Errorf("the daemon was not given %s=%q", name, value)
		}
	}
}

func TestSetupChecksBeforeItChanges(t *testing.T) {
	s := newServer(t)
	archive := releaseArchive(t)
	flags := func(more ...string) []string { return s.firstFlags(append(more, "--parts", s.built.Dir)...) }
	unchanged := func(action func()) {
		t.Helper()
		before := s.files()
		action()
		if after := s.files(); after != before {
			t.Fatalf("the root had\n%sand now has\n%s", before, after)
		}
	}

	unchanged(func() {
		_, progress, err := s.trySetup(archive, flags("--dry-run")...)
		if err != nil || !strings.Contains(progress, "Setup would:") {
			t.Error("the dry run gave", err)
		}
		s.fails(archive, nil, "give --domain")
		s.fails(archive, flags("--domain", "https://localhost"), "--domain: ", "not a DNS name")
		s.fails(archive, flags("--listen", ":1\nPLIMSOLL_HARDENED=off"), "--listen: ", "not printable")
		s.fails(archive, flags("--root", s.file("%n")), "cannot be written in a systemd unit")
		s.fails(archive, s.firstFlags(), "FAIL  gVisor", "make server-archive")
		s.fails(archive, s.firstFlags("--parts", archive), "has no gvisor/links/runsc")
		s.fails(filepath.Join(root, "bin"), s.firstFlags("--dry-run"), "docker/make-gvisor.sh", "sudo apt-get install mmdebstrap")

		s.fails(archive, flags("--acme-ca-file", filepath.Join(root, "LICENSE")), "has no PEM certificate")
		// A script that happens to lie near the archive is not taken for a checkout's.
		Must(0, os.Mkdir(archive+"/../docker", 0o700))
		Must(0, os.WriteFile(archive+"/../docker/make-gvisor.sh", nil, 0o700))
		s.fails(archive, s.firstFlags(), "make server-archive")

		// One run lists every fault.
		taken := Must(new(net.ListenConfig).Listen(t.Context(), "tcp", s.pebble.Addr))
		defer taken.Close()
		s.fails(archive, flags("--caller", "a b", "--ca-file", s.file("absent.pem")), "FAIL  port", "FAIL  callers", "absent.pem")
	})

	for _, c := range []struct{ file, text, want string }{
		{"etc/systemd/system/plimsoll.service", "[Service]\nExecStart=/bin/true\n", "systemctl edit plimsoll"},
		{settings.SetupFile, "# Written by plimsoll setup.\nA=1\n", "has been edited"},
		{settings.OperatorFile, "export A=1\n", "plimsoll.env: line 1"},
		{settings.OperatorFile, "PLIMSOLL_MIN_ISOLATON=vm\n", "did you mean PLIMSOLL_MIN_ISOLATION"},
		{settings.OperatorFile, "PLIMSOLL_ADDR=127.0.0.1:1\n", "--listen: it would have no effect"},
		{settings.OperatorFile, "PLIMSOLL_ACME_DOMAIN=\n", "gives no certificate"},
		{settings.OperatorFile, "PLIMSOLL_ENCRYPTION_KEY_FILE=/absent.key\n", "the encryption key: "},
		{settings.OperatorFile, "SANDBOX_GVISOR_IMAGE=/absent.tar\n", "give your image with --image"},
		{settings.OperatorFile, "SANDBOX_GVISOR_ROOTLESS=on\n", "remove SANDBOX_GVISOR_ROOTLESS"},
		{settings.OperatorFile, "PLIMSOLL_STATE_DIR=/home/state\n", "read-only"},
		{settings.OperatorFile, "PLIMSOLL_STATE_DIR=state\n", "absolute path"},
		{"etc/plimsoll/callers.yaml", "version: 9\n", "FAIL  callers"},
		{"etc/plimsoll/grants.yaml", "grunts: {}\n", "FAIL  grants"},
	} {
		s.write(c.file, c.text)
		unchanged(func() { s.fails(archive, flags(), c.want) })
		Must(0, os.Remove(s.file(c.file)))
	}

	s.path = t.TempDir()
	unchanged(func() { s.fails(archive, flags(), "FAIL  systemd", "use Compose") })
}
