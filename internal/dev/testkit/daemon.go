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
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
)

// DaemonToken is the token of a [Daemon]'s one caller, named "default".
const DaemonToken = "token-default-for-tests"

var buildDir string

// MainWithDaemon is the TestMain of a package that uses [NewDaemon].
func MainWithDaemon(m *testing.M) {
	buildDir = Must(os.MkdirTemp("", "plimsolld"))
	defer os.RemoveAll(buildDir)
	m.Run()
}

// buildDaemon builds as a release does, so the daemon starts quickly under the race detector too.
func buildDaemon() (string, error) {
	if buildDir == "" {
		return "", errors.New("TestMain must call MainWithDaemon")
	}
	ctx, path := context.Background(), filepath.Join(buildDir, "plimsolld")
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-o", path, "github.com/plimsoll-sandbox/plimsoll/cmd/plimsolld")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building plimsolld: %w\n%s", err, out)
	}
	return path, nil
}

var daemonPath = sync.OnceValues(buildDaemon)

// A Daemon is a plimsolld process that can be killed and started again. Call its methods
// from the test's own goroutine.
type Daemon struct {
	// URL lasts across restarts. A connection made while the daemon is down waits for the next start.
	URL string
	// StateDir is its PLIMSOLL_STATE_DIR.
	StateDir string
	// Program, if set, is the plimsolld for the next start. By default it is built from this checkout.
	Program string
	// Env holds NAME=VALUE settings for the next start. The last of a name counts.
	Env []string

	tb    testing.TB
	cmd   *exec.Cmd
	ended chan string // Gets the log.

	mu      sync.Mutex
	address string // Empty while it is down.
	lines   []string
}

// NewDaemon prepares a daemon, by default on wasm, and does not start it. It ends with the test.
func NewDaemon(tb testing.TB, env ...string) *Daemon {
	tb.Helper()
	cache := filepath.Dir(Must(wasm.FetchEngine(tb.Context(), "")))
	// A port that is let go between restarts could be taken by another program.
	front := Must(new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0"))
	d := &Daemon{URL: "http://" + front.Addr().String(), StateDir: filepath.Join(tb.TempDir(), "state"), tb: tb}
	d.Env = append([]string{
		"SANDBOX_PROVIDER=wasm", "PLIMSOLL_ADDR=127.0.0.1:0", "PLIMSOLL_TOKEN=" + DaemonToken, "PLIMSOLL_CACHE_DIR=" + cache,
	}, env...)
	go func() {
		for conn, err := front.Accept(); err == nil; conn, err = front.Accept() {
			go d.relay(tb.Context(), conn)
		}
	}()
	tb.Cleanup(func() {
		_ = front.Close()
		d.Kill()
	})
	return d
}

func (d *Daemon) relay(ctx context.Context, conn net.Conn) {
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
	back, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	go func() {
		defer back.Close()
		_, _ = io.Copy(back, conn)
	}()
	_, _ = io.Copy(conn, back)
}

func (d *Daemon) setAddress(address string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.address = address
}

// Start returns once the daemon listens.
func (d *Daemon) Start() {
	d.tb.Helper()
	if err := d.TryStart(); err != nil {
		d.tb.Fatal(err)
	}
}

// TryStart is Start for a daemon that may refuse. The error has its exit status and its log.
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
func (d *Daemon) KillWhileStarting(after time.Duration) {
	d.launch()
	time.Sleep(after)
	d.Kill()
}

func (d *Daemon) launch() <-chan string {
	if d.cmd != nil {
		d.tb.Fatal("the daemon is running already")
	}
	program := d.Program
	if program == "" {
		program = Must(daemonPath())
	}
	cmd := exec.Command(program) //nolint:noctx // The test's clean-up kills it.
	cmd.Env = append([]string{"PLIMSOLL_STATE_DIR=" + d.StateDir}, d.Env...)
	lines := bufio.NewScanner(Must(cmd.StderrPipe()))
	Must(0, cmd.Start())
	ready, ended := make(chan string, 1), make(chan string, 1)
	d.cmd, d.ended = cmd, ended
	go func() {
		var log strings.Builder
		for listening := regexp.MustCompile(`listening\W+url\W+https?://([^\s"]+)`); lines.Scan(); {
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

// Stop asks the daemon to shut down, which must succeed.
func (d *Daemon) Stop() {
	d.tb.Helper()
	if state := d.end(os.Interrupt); !state.Success() {
		d.tb.Error("plimsolld:", state)
	}
}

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

// Log has the lines so far that hold these words.
func (d *Daemon) Log(words string) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(d.lines), func(line string) bool { return !strings.Contains(line, words) })
}

// PID is that of the running process.
func (d *Daemon) PID() int { return d.cmd.Process.Pid }

// Client returns a new client, which outlives restarts.
func (d *Daemon) Client() *client.Client {
	c := Must(client.New(client.Config{URL: d.URL, Token: DaemonToken, Reconnect: 2 * time.Minute}))
	d.tb.Cleanup(func() { _ = c.Close() })
	return c
}
