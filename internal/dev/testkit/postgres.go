//go:build unix

package testkit

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// A Postgres is a real server of one test's own, on a Unix socket.
type Postgres struct {
	// URL lasts across restarts.
	URL string
	// Socket is the path that it listens at.
	Socket string

	bin, dir string
	owner    *syscall.Credential
	server   *exec.Cmd
}

var errNoPostgres = errors.New("PostgreSQL is not installed")

// NewPostgres starts one that ends with the test.
func NewPostgres(tb testing.TB) *Postgres {
	tb.Helper()
	p, err := StartPostgres()
	if errors.Is(err, errNoPostgres) {
		Skip(tb, err.Error())
	}
	tb.Cleanup(Must(p, err).Remove)
	return p
}

// StartPostgres is for a benchmark.
func StartPostgres() (*Postgres, error) {
	found := Must(filepath.Glob("/usr/lib/postgresql/*/bin/initdb")) // Debian keeps it off the path.
	if path, err := exec.LookPath("initdb"); err == nil {
		found = append(found, path)
	}
	if len(found) == 0 {
		return nil, errNoPostgres
	}
	// A test's own folder would make too long a path for the socket.
	p := &Postgres{bin: filepath.Dir(found[len(found)-1]), dir: Must(os.MkdirTemp("", "pg"))}
	p.URL, p.Socket = "user=plimsoll dbname=postgres host="+p.dir, p.dir+"/.s.PGSQL.5432"
	if os.Geteuid() == 0 { // It refuses to run as root.
		nobody := Must(user.Lookup("nobody"))
		uid, gid := Must(strconv.Atoi(nobody.Uid)), Must(strconv.Atoi(nobody.Gid))
		p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		Must(0, os.Chown(p.dir, uid, gid))
	}
	if output, err := p.command("initdb", "--username=plimsoll", "--auth=trust", "--no-sync", "--no-locale").CombinedOutput(); err != nil {
		p.Remove()
		return nil, fmt.Errorf("initdb: %w\n%s", err, output)
	}
	p.Start()
	return p, nil
}

// Remove ends the server, and deletes its data.
func (p *Postgres) Remove() {
	p.Crash()
	_ = os.RemoveAll(p.dir)
}

func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.bin, program), slices.Concat([]string{"-D", "data"}, args)...) //nolint:noctx // The test's clean-up ends it.
	cmd.Dir, cmd.Env, cmd.SysProcAttr = p.dir, []string{"LC_ALL=C"}, &syscall.SysProcAttr{Credential: p.owner}
	return cmd
}

// Start returns once the server takes connections.
func (p *Postgres) Start() {
	p.server = p.command("postgres", "-c", "listen_addresses=", "-k", p.dir)
	stderr := Must(p.server.StderrPipe())
	Must(0, p.server.Start())
	var log []string
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if log = append(log, lines.Text()); strings.Contains(lines.Text(), "ready to accept connections") {
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			return
		}
	}
	panic("PostgreSQL did not start:\n" + strings.Join(log, "\n"))
}

// Crash ends the server with no checkpoint, if it is running.
func (p *Postgres) Crash() {
	if p.server != nil {
		_ = p.server.Process.Signal(syscall.SIGQUIT)
		_ = p.server.Wait()
		p.server = nil
	}
}
