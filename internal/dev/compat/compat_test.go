//go:build compat && unix

// Package compat checks the two promises to users against every commit in api/released.txt: what
// was written for a release still works, and what it stored still opens. Run it with `make test-compat`.
package compat

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
)

// A tree is a checkout whose programs are built.
type tree string

var today = tree(Must(filepath.Abs("../../..")))

func (t tree) path(name string) string { return filepath.Join(string(t), name) }

func (t tree) program(name string) string { return t.path("bin/" + name) }

func eachRelease(t *testing.T, test func(*user, tree)) {
	for commit := range strings.FieldsSeq(string(Must(os.ReadFile(today.path("api/released.txt"))))) {
		t.Run(commit[:7], func(t *testing.T) {
			build := exec.CommandContext(t.Context(), today.path("api/build-release.sh"), commit)
			build.Stderr = t.Output()
			released := tree(strings.TrimSpace(string(Must(build.Output()))))
			test(newUser(t), released)
		})
	}
}

// A user has a folder, and a daemon that is not yet started.
type user struct {
	*testing.T
	dir    string
	daemon *Daemon
	// env is added to the environment of each program that the user runs.
	env []string
}

func newUser(t *testing.T) *user {
	u := &user{T: t, dir: t.TempDir(), daemon: NewDaemon(t)}
	u.env = []string{"PLIMSOLL_URL=" + u.daemon.URL, "PLIMSOLL_TOKEN=" + DaemonToken}
	return u
}

func (u *user) startDaemon(from tree) {
	u.daemon.Program = from.program("plimsolld")
	u.daemon.Start()
}

func (u *user) write(name, text string) string {
	path := filepath.Join(u.dir, name)
	Must(0, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// run returns the standard output of a program that must succeed.
func (u *user) run(program string, args ...string) string {
	u.Helper()
	return u.runIn("", program, args...)
}

func (u *user) runIn(dir, program string, args ...string) string {
	u.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(u.Context(), program, args...)
	cmd.Dir = cmp.Or(dir, u.dir)
	cmd.Env = append(os.Environ(), u.env...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		u.Fatalf("%s %q: %v\n%s%s", program, args, err, out, stderr.String())
	}
	return strings.TrimSpace(string(out))
}

func (u *user) want(got, words string) {
	u.Helper()
	if !strings.Contains(got, words) {
		u.Errorf("got %q, want %q", got, words)
	}
}
