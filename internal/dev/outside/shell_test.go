//go:build outside && unix

package outside

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
)

// commandTime allows for a build with a cold cache.
const commandTime = 20 * time.Minute

var (
	root = Must(filepath.Abs("../../.."))
	// madeElsewhere are the commands that CI runs itself, or that a test has run in the real checkout.
	madeElsewhere = regexp.MustCompile(`^(SANDBOX_PROVIDER=gvisor )?make (demo|test|build|release|build daemon-image)( +#.*)?$`)
	// notInherited would point the programs, or git under a hook, at the developer's own things.
	notInherited = regexp.MustCompile(`^((PLIMSOLL|SANDBOX|XDG|GIT|COMPOSE)_\w+|GOBIN|DOCKER_CONFIG)=`)
)

// A shell is a new user's bash: it has an empty home, and starts in a copy of the checkout.
type shell struct {
	t          *testing.T
	home, logs string
	port       string // It takes the place of the daemon's default, which may be in use.
	local      *strings.Replacer
	process    *os.Process
	input      io.WriteCloser
	statuses   *bufio.Scanner
	count      int
}

func newShell(t *testing.T) *shell {
	t.Helper()
	s := &shell{t: t, home: t.TempDir(), logs: t.TempDir(), port: freePort(t)}
	s.local = strings.NewReplacer(":8750", ":"+s.port, "linux-amd64", runtime.GOOS+"-"+runtime.GOARCH)

	bash := exec.Command("bash", "--norc") //nolint:noctx // The clean-up ends it.
	bash.Dir, bash.Env = copyCheckout(t), s.environment()
	bash.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	s.input, s.statuses = Must(bash.StdinPipe()), bufio.NewScanner(Must(bash.StdoutPipe()))
	Must(0, bash.Start())
	s.process = bash.Process
	t.Cleanup(func() {
		defer time.AfterFunc(time.Minute, s.kill).Stop()
		fmt.Fprintln(s.input, "kill $(jobs -p); wait; exit")
		_ = bash.Wait()
	})
	s.run(`go telemetry off
git init -q && git add . && git -c user.name=test -c user.email=test@example.invalid commit -qm Test`)
	return s
}

func (s *shell) kill() { _ = syscall.Kill(-s.process.Pid, syscall.SIGKILL) }

// environment keeps the developer's registries and caches for Go and npm, and nothing of plimsoll's.
func (s *shell) environment() []string {
	env := slices.DeleteFunc(os.Environ(), notInherited.MatchString)
	return append(env,
		"HOME="+s.home, "PLIMSOLL_ADDR=127.0.0.1:"+s.port,
		"GIT_ALLOW_PROTOCOL=file",
		"npm_config_userconfig="+output(s.t, "npm", "config", "get", "userconfig"),
		"npm_config_cache="+output(s.t, "npm", "config", "get", "cache"),
		"npm_config_prefer_offline=true", "npm_config_audit=false", "npm_config_update_notifier=false",
		"GOENV="+output(s.t, "go", "env", "GOENV"), "GOCACHE="+output(s.t, "go", "env", "GOCACHE"),
		"GOPATH="+filepath.Join(s.home, "go"), "GOMODCACHE="+moduleCache(s.t),
		// The first two are the Makefile's, so that what it compiled is used again.
		"CGO_ENABLED=0", "GOFLAGS=-trimpath -modcacherw",
	)
}

// follow does what the blocks tell a reader to do.
func (s *shell) follow(blocks ...block) {
	s.t.Helper()
	for _, b := range blocks {
		switch {
		case b.file != "":
			s.save(b.file, b.text)
		case b.language == "sh":
			s.run(b.text)
		default:
			s.t.Fatalf("no test runs this block:\n%s", b.text)
		}
	}
}

func (s *shell) save(name, text string) {
	s.t.Helper()
	s.do(step{command: "cat >" + name + " <<'END OF FILE'\n" + text + "END OF FILE"})
}

func (s *shell) run(script string) {
	s.t.Helper()
	for _, step := range steps(s.local.Replace(script)) {
		if step.command == "make gvisor" {
			// It takes minutes, so the new user is given what it built here.
			step.command = fmt.Sprintf("mkdir -p -m 700 ~/.cache/plimsoll && ln -s %q ~/.cache/plimsoll", NewGVisorCache(s.t).Path())
		}
		if !madeElsewhere.MatchString(step.command) {
			s.do(step)
		}
	}
}

func (s *shell) do(step step) {
	s.t.Helper()
	defer time.AfterFunc(commandTime, s.kill).Stop()
	// A file for each command keeps a daemon's log out of the output of later ones.
	s.count++
	log, start := filepath.Join(s.logs, strconv.Itoa(s.count)), time.Now()
	fmt.Fprintf(s.input, "{ %s\n} </dev/null >%q 2>&1; echo $?\n", step.command, log)
	status := "unknown: the shell has ended"
	if s.statuses.Scan() {
		status = s.statuses.Text()
	}
	printed := func() string { text, _ := os.ReadFile(log); return string(text) }
	got := printed()
	if status != "0" {
		got += "(exit status " + status + ")\n"
	}
	s.t.Logf("$ %s    [%.1f s]\n%s", step.command, time.Since(start).Seconds(), got)
	if strings.HasSuffix(step.command, "&") {
		s.t.Cleanup(func() { s.t.Logf("the log of %s\n%s", step.command, printed()) })
	}
	if !step.accepts(got, status != "0") {
		s.t.Fatalf("that command should have succeeded, or printed:\n%s", step.prints)
	}
}

// copyCheckout copies the work tree as it is now, with links to what make built.
func copyCheckout(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name := range strings.SplitSeq(output(t, "git", "ls-files", "-z", "-co", "--exclude-standard"), "\x00") {
		from, to := filepath.Join(root, name), filepath.Join(dir, name)
		if info, err := os.Stat(from); err == nil && info.Mode().IsRegular() {
			Must(0, os.MkdirAll(filepath.Dir(to), 0o755))
			Must(0, os.WriteFile(to, Must(os.ReadFile(from)), info.Mode()))
		}
	}
	linkAll(filepath.Join(root, "bin"), filepath.Join(dir, "bin"))
	linkAll(filepath.Join(root, "dist"), filepath.Join(dir, "dist"))
	return dir
}

// moduleCache shares every module in the developer's cache but ours. So no earlier version of ours can
// answer for this one, and this one is not left behind.
func moduleCache(t *testing.T) string {
	t.Helper()
	shared, dir := output(t, "go", "env", "GOMODCACHE"), t.TempDir()
	for _, part := range []string{".", "cache/download"} {
		linkAll(filepath.Join(shared, part), filepath.Join(dir, part), "cache", "github.com")
		linkAll(filepath.Join(shared, part, "github.com"), filepath.Join(dir, part, "github.com"), "plimsoll-sandbox")
	}
	return dir
}

// linkAll makes the folder to, with a link to each entry of from.
func linkAll(from, to string, except ...string) {
	Must(0, os.MkdirAll(to, 0o755))
	for _, entry := range Must(os.ReadDir(from)) {
		if !slices.Contains(except, entry.Name()) {
			Must(0, os.Symlink(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())))
		}
	}
}

// output runs a command in the real checkout, with the developer's environment.
func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(program, args...) //nolint:noctx // Clean-ups call this after the test's context has ended.
	cmd.Dir, cmd.Stderr = root, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func freePort(t *testing.T) string {
	t.Helper()
	listener := Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}
