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
)

// WithMetrics is the setting that gives a [Daemon] its MetricsURL.
const WithMetrics = "PLIMSOLL_METRICS_ADDR=127.0.0.1:0"

const (
	stopWait  = 2 * time.Minute
	keptLines = 200
)

// Command has a bare environment: variables such as NODE_EXTRA_CA_CERTS would slow a peer.
func Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	for _, name := range []string{"PATH", "HOME", "DOCKER_HOST", "KUBECONFIG"} {
		cmd.Env = append(cmd.Env, name+"="+os.Getenv(name))
	}
	return cmd
}

// A Daemon is a bin/plimsolld process on loopback.
type Daemon struct {
	Cmd             *exec.Cmd
	Dir             string
	URL, MetricsURL string
	// Tokens and Clients have one item for each caller.
	Tokens  []string
	Clients []*client.Client
	// Exited is closed when the process has ended.
	Exited chan struct{}

	exit     error
	mu       sync.Mutex
	warnings []string
	panicked bool
}

// Start returns a daemon that is listening, on wasm unless env says otherwise. Its state
// is in the checkout, because the temporary folder may be in memory.
func Start(ctx context.Context, callers int, env ...string) (_ *Daemon, err error) {
	bin, err := filepath.Abs("bin")
	if err != nil {
		return nil, err
	}
	d := &Daemon{Cmd: Command(ctx, "bin/plimsolld"), Exited: make(chan struct{})}
	if d.Dir, err = os.MkdirTemp(bin, "bench"); err != nil {
		return nil, err
	}
	if err := d.launch(ctx, callers, env); err != nil {
		return nil, errors.Join(err, os.RemoveAll(d.Dir))
	}
	for _, token := range d.Tokens {
		c, err := client.New(client.Config{URL: d.URL, Token: token})
		if err != nil {
			return nil, errors.Join(err, d.Stop())
		}
		d.Clients = append(d.Clients, c)
	}
	return d, nil
}

var announcement = regexp.MustCompile(`msg=(listening|metrics) url=(\S+)`)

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
		"SANDBOX_PROVIDER=wasm", "PLIMSOLL_ADDR=127.0.0.1:0", "PLIMSOLL_CALLERS_FILE=" + file, "PLIMSOLL_STATE_DIR=" + filepath.Join(d.Dir, "state"),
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
		switch match := announcement.FindStringSubmatch(log.Text()); {
		case match == nil:
			fmt.Fprintln(os.Stderr, log.Text())
		case match[1] == "listening":
			d.URL = match[2]
		default:
			d.MetricsURL = match[2]
		}
		if d.URL != "" && (d.MetricsURL != "" || !slices.Contains(env, WithMetrics)) {
			go d.drain(log, stderr)
			return nil
		}
	}
	return errors.Join(errors.New("plimsolld did not start"), d.Cmd.Wait())
}

// drain reads the log to its end, since a full pipe would stall the daemon.
func (d *Daemon) drain(log *bufio.Scanner, rest io.Reader) {
	for log.Scan() {
		if bytes.Contains(log.Bytes(), []byte(" level=INFO ")) {
			continue
		}
		d.mu.Lock()
		// What follows a crash's first line can be thousands of stacks.
		if !d.panicked && crash.Match(log.Bytes()) {
			d.panicked, d.warnings = true, nil
		}
		if len(d.warnings) < keptLines {
			d.warnings = append(d.warnings, log.Text())
		}
		d.mu.Unlock()
	}
	_, _ = io.Copy(io.Discard, rest)
	d.exit = d.Cmd.Wait()
	close(d.Exited)
}

var crash = regexp.MustCompile(`^panic: |^fatal error: |panic serving`)

// Warnings returns the first lines that were logged above the info level, or those of a
// panic if there was one. net/http survives a handler's, so only the log shows it.
func (d *Daemon) Warnings() (lines []string, panicked bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.warnings), d.panicked
}

// Stop ends the daemon and deletes its state. It fails unless the daemon exits cleanly.
func (d *Daemon) Stop() error {
	_ = d.Cmd.Process.Signal(os.Interrupt) // If it has ended already, exit says how.
	defer time.AfterFunc(stopWait, func() { _ = d.Cmd.Process.Kill() }).Stop()
	<-d.Exited
	return errors.Join(d.exit, os.RemoveAll(d.Dir))
}
