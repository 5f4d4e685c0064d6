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

// A Postgres is a real PostgreSQL server that belongs to one test and listens on a Unix socket.
type Postgres struct {
	// URL is the connection string. It stays the same across restarts.
	URL string
	// Socket is the path that it listens at.
	Socket string

	bin, dir string
	// owner is the user that the server runs as. It is nil for the current user.
	owner  *syscall.Credential
	server *exec.Cmd
}

var errNoPostgres = errors.New("PostgreSQL is not installed")

// NewPostgres starts a server that is removed when the test ends. If PostgreSQL is not installed, it calls
// [Skip].
func NewPostgres(tb testing.TB) *Postgres {
	tb.Helper()
	p, err := StartPostgres()
	if errors.Is(err, errNoPostgres) {
		Skip(tb, err.Error())
	}
	tb.Cleanup(Must(p, err).Remove)
	return p
}

// StartPostgres is [NewPostgres] for a program that is not a test. The caller must call [Postgres.Remove].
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
	p.URL = "user=plimsoll dbname=postgres host=" + p.dir
	p.Socket = p.dir + "/.s.PGSQL.5432"
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root.
		nobody := Must(user.Lookup("nobody"))
		uid := Must(strconv.Atoi(nobody.Uid))
		gid := Must(strconv.Atoi(nobody.Gid))
		p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		Must(0, os.Chown(p.dir, uid, gid))
	}
	initdb := p.command("initdb", "--username=plimsoll", "--auth=trust", "--no-sync", "--no-locale")
	if output, err := initdb.CombinedOutput(); err != nil {
		p.Remove()
		return nil, fmt.Errorf("initdb: %w\n%s", err, output)
	}
	p.Start()
	return p, nil
}

// Dir returns the folder of the server's files.
func (p *Postgres) Dir() string { return p.dir }

// Remove ends the server, and deletes its data.
func (p *Postgres) Remove() {
	p.Crash()
	_ = os.RemoveAll(p.dir)
}

func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.bin, program), slices.Concat([]string{"-D", "data"}, args)...) //nolint:noctx // The test's clean-up ends it.
	cmd.Dir = p.dir
	cmd.Env = []string{"LC_ALL=C"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: p.owner}
	return cmd
}

// Start starts the server again after [Postgres.Crash], and returns once it accepts connections. It panics
// if the server exits instead.
func (p *Postgres) Start() {
	p.server = p.command("postgres", "-c", "listen_addresses=", "-k", p.dir)
	stderr := Must(p.server.StderrPipe())
	Must(0, p.server.Start())
	var log []string
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		log = append(log, lines.Text())
		if strings.Contains(lines.Text(), "ready to accept connections") {
			// A full pipe would stall the server.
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
