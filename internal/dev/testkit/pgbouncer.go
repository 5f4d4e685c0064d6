//go:build unix

package testkit

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// NewPgBouncer puts a real PgBouncer in front of the server until the test ends, and returns the connection
// string that goes through it. It is in session mode, with a pool that is large enough for several stores.
// If PgBouncer is not installed, NewPgBouncer calls [Skip].
func (p *Postgres) NewPgBouncer(tb testing.TB) (url string) {
	tb.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer") // Debian keeps it off a user's path.
	}
	if err != nil {
		Skip(tb, "PgBouncer is not installed")
	}
	const settings = `[databases]
postgres = host=%[1]s
[pgbouncer]
pool_mode = session
unix_socket_dir = %[1]s
listen_port = 6432
auth_type = trust
auth_file = users.txt
default_pool_size = 64
server_login_retry = 0.1
`
	Must(0, os.WriteFile(filepath.Join(p.dir, "pgbouncer.ini"), fmt.Appendf(nil, settings, p.dir), 0o644))
	Must(0, os.WriteFile(filepath.Join(p.dir, "users.txt"), []byte(`"plimsoll" ""`+"\n"), 0o644))

	cmd := exec.Command(program, "pgbouncer.ini") //nolint:noctx // It must outlast the clean-up of its clients.
	cmd.Dir = p.dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: p.owner}
	Must(0, cmd.Start())
	tb.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	Eventually(tb, "PgBouncer listens", func() bool {
		conn, err := new(net.Dialer).DialContext(tb.Context(), "unix", filepath.Join(p.dir, ".s.PGSQL.6432"))
		return err == nil && conn.Close() == nil
	})
	return p.URL + " port=6432"
}
