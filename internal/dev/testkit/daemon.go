package testkit

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/internal/dev/cgroup"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
)

// DaemonToken is the token of a [Daemon]'s one caller, named "default".
const DaemonToken = "token-default-for-tests"

// buildDir holds the plimsolld that a package's tests share. It is empty until [MainWithDaemon] runs.
var buildDir string

// MainWithDaemon runs a package's tests, and then deletes the daemon that was built for them. A package
// that uses [NewDaemon] must call it from TestMain.
func MainWithDaemon(m *testing.M) {
	buildDir = Must(os.MkdirTemp("", "plimsolld"))
	defer os.RemoveAll(buildDir)
	m.Run()
}

// build builds a program as a release does, so that it starts quickly even when the tests run under
// the race detector.
func build(name string) (string, error) {
	if buildDir == "" {
		return "", errors.New("TestMain must call MainWithDaemon")
	}
	ctx := context.Background()
	path := filepath.Join(buildDir, name)
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-o", path, "github.com/plimsoll-sandbox/plimsoll/cmd/"+name)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", name, err, out)
	}
	return path, nil
}

var (
	daemonPath  = sync.OnceValues(func() (string, error) { return build("plimsolld") })
	commandPath = sync.OnceValues(func() (string, error) { return build("plimsoll") })
)

// DaemonProgram returns the path of the plimsolld that is built from this checkout.
func DaemonProgram() string { return Must(daemonPath()) }

// A Daemon is a plimsolld process that can be killed and started again. Call its methods
// from the test's own goroutine.
type Daemon struct {
	// URL stays the same across restarts. A connection made while the daemon is down waits for the next start.
	URL string
	// StateDir is its PLIMSOLL_STATE_DIR.
	StateDir string
	// Program, if set, is the plimsolld for the next start. By default it is built from this checkout.
	Program string
	// Env holds NAME=VALUE settings for the next start. If a name appears twice, the last value is used.
	Env []string
	// Cgroup, if set, is where the next start runs.
	Cgroup *cgroup.Group

	tb    testing.TB
	cmd   *exec.Cmd
	ended chan string // Gets the log, without the line for each run, when the process ends.

	// mu guards address and lines, which the proxy and the log's reader also use.
	mu      sync.Mutex
	address string // Where the process listens. It is empty while the daemon is down.
	lines   []string
}

// NewDaemon prepares a daemon, by default on wasm, and does not start it. It ends with the test.
func NewDaemon(tb testing.TB, env ...string) *Daemon {
	tb.Helper()
	cache := filepath.Dir(Must(wasm.FetchEngine(tb.Context(), "")))
	// The test keeps this port and proxies it to the daemon, because a port that was released between restarts
	// could be taken by another program.
	listener := Must(new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0"))
	d := &Daemon{
		URL:      "http://" + listener.Addr().String(),
		StateDir: filepath.Join(tb.TempDir(), "state"),
		tb:       tb,
	}
	d.Env = append([]string{
		"SANDBOX_PROVIDER=wasm",
		"PLIMSOLL_ADDR=127.0.0.1:0",
		"PLIMSOLL_TOKEN=" + DaemonToken,
		"PLIMSOLL_CACHE_DIR=" + cache,
	}, env...)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go d.proxy(tb.Context(), conn)
		}
	}()
	tb.Cleanup(func() {
		_ = listener.Close()
		d.Kill()
	})
	return d
}

// proxy waits until the daemon is up, and then copies bytes between it and conn.
func (d *Daemon) proxy(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	var address string
	for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		d.mu.Lock()
		address = d.address
		d.mu.Unlock()
		if address != "" {
			break
		}
	}
	upstream, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	go func() {
		defer upstream.Close()
		_, _ = io.Copy(upstream, conn)
	}()
	_, _ = io.Copy(conn, upstream)
}

func (d *Daemon) setAddress(address string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.address = address
}

// Start starts the daemon, and returns once it listens. The test fails if it exits instead.
func (d *Daemon) Start() {
	d.tb.Helper()
	if err := d.TryStart(); err != nil {
		d.tb.Fatal(err)
	}
}

// TryStart is [Daemon.Start] for a daemon that may fail to start. The error has its exit status and its
// log.
func (d *Daemon) TryStart() error {
	ready := d.launch()
	select {
	case address := <-ready:
		d.setAddress(address)
		return nil
	case log := <-d.ended:
		err := d.cmd.Wait()
		d.cmd = nil
		return fmt.Errorf("plimsolld did not start: %w\n%s", err, log)
	}
}

// KillWhileStarting starts the daemon, and kills it after a time, however far it has come.
func (d *Daemon) KillWhileStarting(after time.Duration) { d.KillWhen(func() { time.Sleep(after) }) }

// KillWhen starts the daemon, and kills it once wait returns.
func (d *Daemon) KillWhen(wait func()) {
	d.launch()
	wait()
	d.Kill()
}

// launch starts the process. The channel gets the daemon's address once it listens.
func (d *Daemon) launch() <-chan string {
	if d.cmd != nil {
		d.tb.Fatal("the daemon is running already")
	}
	program := d.Program
	if program == "" {
		program = DaemonProgram()
	}
	cmd := exec.Command(program) //nolint:noctx // The test's clean-up kills it.
	cmd.Env = append([]string{"PLIMSOLL_STATE_DIR=" + d.StateDir}, d.Env...)
	if d.Cgroup != nil {
		d.Cgroup.Enclose(cmd)
	}
	lines := bufio.NewScanner(Must(cmd.StderrPipe()))
	Must(0, cmd.Start())
	ready := make(chan string, 1)
	ended := make(chan string, 1)
	d.cmd = cmd
	d.ended = ended
	go func() {
		var log strings.Builder
		listening := regexp.MustCompile(`listening\W+url\W+https?://([^\s"]+)`)
		for lines.Scan() {
			d.mu.Lock()
			d.lines = append(d.lines, lines.Text())
			d.mu.Unlock()
			if match := listening.FindStringSubmatch(lines.Text()); match != nil {
				ready <- match[1]
			} else if !strings.Contains(lines.Text(), " msg=run ") {
				log.WriteString(lines.Text() + "\n")
			}
		}
		ended <- log.String()
	}()
	return ready
}

// Kill sends SIGKILL, if the daemon is running, and waits for it to end.
func (d *Daemon) Kill() {
	d.tb.Helper()
	if d.cmd == nil {
		return
	}
	if state := d.end(os.Kill); state.Exited() {
		d.tb.Error("plimsolld had ended by itself:", state)
	}
}

// Stop asks the daemon to shut down, and fails the test unless it exits cleanly. The daemon must be
// running.
func (d *Daemon) Stop() {
	d.tb.Helper()
	if state := d.end(os.Interrupt); !state.Success() {
		d.tb.Error("plimsolld:", state)
	}
}

// end signals the daemon, waits for it to exit, and adds its log to the test's.
func (d *Daemon) end(signal os.Signal) *os.ProcessState {
	cmd := d.cmd
	d.cmd = nil
	d.setAddress("")
	_ = cmd.Process.Signal(signal)
	if log := <-d.ended; log != "" {
		d.tb.Log(log)
	}
	_ = cmd.Wait()
	return cmd.ProcessState
}

// Log returns the lines that contain words, from all that the daemon has logged in all its starts.
func (d *Daemon) Log(words string) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(d.lines), func(line string) bool { return !strings.Contains(line, words) })
}

// BackUp runs `plimsoll backup` with the daemon's settings, and returns the new folder and what it printed.
func (d *Daemon) BackUp() (dir, output string, _ error) {
	dir = filepath.Join(d.tb.TempDir(), "backup")
	cmd := exec.CommandContext(d.tb.Context(), Must(commandPath()), "backup", dir)
	cmd.Env = append([]string{"PLIMSOLL_STATE_DIR=" + d.StateDir}, d.Env...)
	printed, err := cmd.CombinedOutput()
	return dir, string(printed), err
}

// PID returns the daemon's process ID. The daemon must be running.
func (d *Daemon) PID() int { return d.cmd.Process.Pid }

// Client returns a new client that reconnects after a restart. It is closed when the test ends.
func (d *Daemon) Client() *client.Client {
	c := Must(client.New(client.Config{URL: d.URL, Token: DaemonToken, Reconnect: 2 * time.Minute}))
	d.tb.Cleanup(func() { _ = c.Close() })
	return c
}
