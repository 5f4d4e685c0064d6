// Package rig has what the benchmarks and the soak share: a real daemon, and percentiles.
package rig

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/internal/dev/cgroup"
)

// WithMetrics is the setting that gives a [Daemon] its MetricsURL.
const WithMetrics = "PLIMSOLL_METRICS_ADDR=127.0.0.1:0"

const (
	// stopWait is how long a daemon may take to shut down before it is killed.
	stopWait    = 2 * time.Minute
	maxWarnings = 200
)

// Command is [exec.CommandContext] with only the few environment variables that the tools need. Others,
// such as NODE_EXTRA_CA_CERTS, would slow the programs that plimsoll is compared with.
func Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	for _, name := range []string{"PATH", "HOME", "DOCKER_HOST", "KUBECONFIG"} {
		cmd.Env = append(cmd.Env, name+"="+os.Getenv(name))
	}
	return cmd
}

// A Daemon is a bin/plimsolld process on loopback.
type Daemon struct {
	Cmd *exec.Cmd
	// Dir holds the callers file and the state. Stop deletes it.
	Dir string
	URL string
	// MetricsURL is empty unless the daemon was started with [WithMetrics].
	MetricsURL string
	// Tokens and Clients have one item for each caller. The clients pass every refusal on.
	Tokens  []string
	Clients []*client.Client
	// Exited is closed when the process has ended.
	Exited chan struct{}

	// exitErr may be read once Exited is closed.
	exitErr error

	// mu guards warnings and panicked.
	mu       sync.Mutex
	warnings []string
	panicked bool
}

// Start returns a daemon that is listening and has that many callers. It uses wasm unless env says
// otherwise. The working directory must be the root of the checkout. The state is kept under bin/, because
// the temporary folder may be in memory, which would hide the cost of the disk.
func Start(ctx context.Context, callers int, env ...string) (*Daemon, error) {
	return StartIn(ctx, nil, callers, env...)
}

// StartIn is [Start] for a daemon in a cgroup, which may be nil.
func StartIn(ctx context.Context, group *cgroup.Group, callers int, env ...string) (_ *Daemon, err error) {
	bin, err := filepath.Abs("bin")
	if err != nil {
		return nil, err
	}
	d := &Daemon{Cmd: Command(ctx, "bin/plimsolld"), Exited: make(chan struct{})}
	if group != nil {
		group.Enclose(d.Cmd)
	}
	d.Dir, err = os.MkdirTemp(bin, "bench")
	if err != nil {
		return nil, err
	}
	if err := d.launch(ctx, callers, env); err != nil {
		return nil, errors.Join(err, os.RemoveAll(d.Dir))
	}
	for _, token := range d.Tokens {
		c, err := client.New(client.Config{URL: d.URL, Token: token, BusyWait: -1})
		if err != nil {
			return nil, errors.Join(err, d.Stop())
		}
		d.Clients = append(d.Clients, c)
	}
	return d, nil
}

// announcement matches the log lines in which the daemon gives its addresses.
var announcement = regexp.MustCompile(`msg=(listening|metrics) url=(\S+)`)

// launch creates the callers, starts the process, and reads its log until it has given its addresses.
func (d *Daemon) launch(ctx context.Context, callers int, env []string) error {
	file := filepath.Join(d.Dir, "callers.yaml")
	for i := range callers {
		token, err := Command(ctx, "bin/plimsoll", "callers", "create", fmt.Sprint("caller", i), "--file", file).Output()
		if err != nil {
			return fmt.Errorf("creating a caller: %w", err)
		}
		d.Tokens = append(d.Tokens, strings.TrimSpace(string(token)))
	}
	d.Cmd.Env = slices.Concat(d.Cmd.Env, []string{
		"SANDBOX_PROVIDER=wasm",
		"PLIMSOLL_ADDR=127.0.0.1:0",
		"PLIMSOLL_CALLERS_FILE=" + file,
		"PLIMSOLL_STATE_DIR=" + filepath.Join(d.Dir, "state"),
	}, env)
	stderr, err := d.Cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := d.Cmd.Start(); err != nil {
		return err
	}
	log := bufio.NewScanner(stderr)
	for log.Scan() {
		match := announcement.FindStringSubmatch(log.Text())
		switch {
		case match == nil:
			fmt.Fprintln(os.Stderr, log.Text())
		case match[1] == "listening":
			d.URL = match[2]
		default:
			d.MetricsURL = match[2]
		}
		awaitingMetrics := d.MetricsURL == "" && slices.Contains(env, WithMetrics)
		if d.URL != "" && !awaitingMetrics {
			go d.drain(log, stderr)
			return nil
		}
	}
	return errors.Join(errors.New("plimsolld did not start"), d.Cmd.Wait())
}

// drain reads the log to its end, since a full pipe would stall the daemon, and then waits for the process.
// It keeps the lines for [Daemon.Warnings].
func (d *Daemon) drain(log *bufio.Scanner, stderr io.Reader) {
	for log.Scan() {
		if bytes.Contains(log.Bytes(), []byte(" level=INFO ")) {
			continue
		}
		d.mu.Lock()
		// A crash can print thousands of stacks. Drop the earlier warnings, to make room for its first lines.
		if !d.panicked && crashLine.Match(log.Bytes()) {
			d.panicked = true
			d.warnings = nil
		}
		if len(d.warnings) < maxWarnings {
			d.warnings = append(d.warnings, log.Text())
		}
		d.mu.Unlock()
	}
	_, _ = io.Copy(io.Discard, stderr) // The scanner gives up at a line that is too long.
	d.exitErr = d.Cmd.Wait()
	close(d.Exited)
}

var crashLine = regexp.MustCompile(`^panic: |^fatal error: |panic serving`)

// Warnings returns the first lines that were logged above the info level or, if there was a panic, the
// first lines of the panic. net/http recovers from a panic in a handler, so only the log shows one.
func (d *Daemon) Warnings() (lines []string, panicked bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.warnings), d.panicked
}

// Stop ends the daemon and deletes its state. It fails unless the daemon exits cleanly.
func (d *Daemon) Stop() error {
	_ = d.Cmd.Process.Signal(os.Interrupt) // If it has ended already, exitErr says how.
	kill := time.AfterFunc(stopWait, func() { _ = d.Cmd.Process.Kill() })
	defer kill.Stop()
	<-d.Exited
	return errors.Join(d.exitErr, os.RemoveAll(d.Dir))
}
